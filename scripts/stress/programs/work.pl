# Hashes, patterns and exceptions in threads and in forked children.
use strict;
use warnings;
use threads;
use Digest::MD5 'md5_hex';

sub work {
    my ($seed) = @_;
    my %shelves;
    push @{ $shelves{ $_ * $seed % 97 } }, "item $_" x ( $_ % 5 + 1 ) for 1 .. 20000;
    my $text = join ',', map { sort @{ $shelves{$_} } } sort keys %shelves;
    $text =~ s/item (\d+)/<$1>/g;
    eval { die { sum => md5_hex($text) } };
    return $@->{sum};
}

print $_->join, "\n" for map { scalar threads->create( \&work, $_ ) } 1 .. 4;

my @pipes = map {
    my $pid = open( my $pipe, '-|' ) // die "fork: $!";
    if ( !$pid ) { print work($_), "\n"; exit $_ }
    $pipe;
} 1 .. 8;
for my $pipe (@pipes) {
    print <$pipe>;
    close $pipe;
    print "status $?\n";
}
warn "done\n";
