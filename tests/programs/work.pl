use strict;
use warnings;

my %shelves;
push @{ $shelves{ $_ % 97 } }, "item $_" x ( $_ % 5 + 1 ) for 1 .. 20000;
my $text = join ',', map { sort @{ $shelves{$_} } } sort keys %shelves;
$text =~ s/item (\d+)/<$1>/g;
print length($text), "\n";
