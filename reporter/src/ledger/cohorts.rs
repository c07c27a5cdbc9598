//! Counts what dies by the marks that it has outlived: the snapshots and the peak.
//!
//! Each birth in a book has a time of its own, so a mark is that of the last birth before it. With
//! the live resources, these counts tell exactly what was alive at any mark, and a snapshot costs
//! nothing until something older dies.

use hashbrown::HashMap;
use wire::Ticks;

use crate::capture::{Amount, Gone};

/// What was alive at the peak and has died. A new peak voids it, without having to visit it.
#[derive(Clone, Copy, Default)]
pub(super) struct Fallen {
    peak: Ticks,
    amount: Amount,
}

impl Fallen {
    #[inline]
    fn since(self, peak: Ticks) -> Amount {
        if self.peak == peak { self.amount } else { Amount::default() }
    }

    #[inline]
    fn add(&mut self, peak: Ticks, mut amount: Amount) {
        amount += self.since(peak);
        *self = Self { peak, amount };
    }
}

#[derive(Clone, Default)]
pub(super) struct Cohorts {
    snapshots: Vec<Ticks>,
    /// The last of those, or 0.
    latest: Ticks,
    pub(super) peak: Ticks,
    /// All that has outlived a snapshot, and its part that was alive at the peak. The key is the
    /// account, and how many snapshots there were at its birth and at its death.
    crossed: HashMap<(u32, u32, u32), (Amount, Fallen)>,
}

impl Cohorts {
    pub(super) fn snapshot(&mut self, newest: Ticks) {
        self.snapshots.push(newest);
        self.latest = newest;
    }

    /// What was born after this time was born after the snapshot.
    pub(super) fn mark(&self, snapshot: usize) -> Ticks {
        self.snapshots[snapshot]
    }

    fn interval(&self, born: Ticks) -> u32 {
        self.snapshots.partition_point(|&mark| mark < born) as u32
    }

    /// Counts a death that took place while `peak` was the peak. `fallen` is its account's own,
    /// for what has outlived no snapshot.
    #[inline(always)]
    pub(super) fn count(
        &mut self,
        (account, fallen): (u32, &mut Fallen),
        born: Ticks,
        peak: Ticks,
        amount: Amount,
    ) {
        let is_of_peak = born <= peak && peak == self.peak;
        if born <= self.latest {
            self.count_crossed(account, born, is_of_peak, amount);
        } else if is_of_peak {
            fallen.add(peak, amount);
        }
    }

    #[inline(never)]
    fn count_crossed(&mut self, account: u32, born: Ticks, is_of_peak: bool, amount: Amount) {
        let key = (account, self.interval(born), self.snapshots.len() as u32);
        let (all, fallen) = self.crossed.entry(key).or_default();
        *all += amount;
        if is_of_peak {
            fallen.add(self.peak, amount);
        }
    }

    /// By account, what was alive at the snapshot and has died.
    pub(super) fn died_since(&self, snapshot: usize) -> impl Iterator<Item = (u32, Amount)> {
        self.crossed.iter().filter_map(move |(&(account, born, died), &(all, _))| {
            (born..died).contains(&(snapshot as u32)).then_some((account, all))
        })
    }

    /// Keeps only the snapshots that `kept` says. What has then outlived only the peak is left in
    /// `crossed`, with one interval for its birth and its death.
    pub(super) fn retain(&mut self, kept: &[bool]) {
        let mut intervals = vec![0];
        kept.iter().for_each(|&is_kept| {
            intervals.push(intervals[intervals.len() - 1] + u32::from(is_kept))
        });
        let mut kept = kept.iter();
        self.snapshots.retain(|_| kept.next() == Some(&true));
        self.latest = self.snapshots.last().copied().unwrap_or_default();
        for ((account, born, died), (all, fallen)) in std::mem::take(&mut self.crossed) {
            let (born, died) = (intervals[born as usize], intervals[died as usize]);
            let of_peak = fallen.since(self.peak);
            if born < died || of_peak != Amount::default() {
                let cell = self.crossed.entry((account, born, died)).or_default();
                cell.0 += all;
                cell.1.add(self.peak, of_peak);
            }
        }
    }

    /// The marks with the peak among them, its index, and all that has died after outliving one.
    /// `fallen` is each account's own count.
    pub(super) fn finish(
        self,
        fallen: impl Iterator<Item = Fallen>,
    ) -> (Vec<Ticks>, u32, Vec<Gone>) {
        let peak = self.interval(self.peak);
        let own = (0..).zip(fallen).map(|(account, fallen)| Gone {
            account,
            born: peak,
            died: peak + 1,
            amount: fallen.since(self.peak),
        });
        let mut crossed = Vec::from_iter(self.crossed);
        crossed.sort_unstable_by_key(|&(key, _)| key);
        let crossed = crossed.into_iter().flat_map(|((account, born, died), (all, fallen))| {
            let amount = fallen.since(self.peak);
            let of_peak = Gone { account, born, died: died + 1, amount };
            // The rest was born after the peak, or died before it.
            let (born, died) =
                if born >= peak { (born + 1, died + 1) } else { (born, died.min(peak)) };
            [of_peak, Gone { account, born, died, amount: all - amount }]
        });
        let counts = |gone: &Gone| gone.born < gone.died && gone.amount != Amount::default();
        let gone = own.chain(crossed).filter(counts).collect();
        let mut marks = self.snapshots;
        marks.insert(peak as usize, self.peak);
        (marks, peak, gone)
    }
}
