# COUNT targets, each of which takes a shell and two short programs.
SUMS := $(addsuffix .sum,$(shell seq $(COUNT)))

all: $(SUMS)
	cat $^ | wc -l
	cat $^ | cksum

%.sum:
	seq $* | cksum >$@
