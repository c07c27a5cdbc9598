//! What a process tells of the collections of garbage that the user has asked for.

/// Where a process stands with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Garbage {
    /// It is making a JVM, which owes a collection at its end.
    Owed,
    /// The JVM did not start, and so owes none.
    Void,
    /// One has been tried.
    Tried(Occasion, Result<(), Trouble>),
}

/// What a collection comes before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The JVM's end.
    End,
    /// A snapshot of the program's own.
    Snapshot,
    /// A periodic snapshot, which this record stands for.
    Period,
}

/// Why garbage may be left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The JVM lacks something that it takes, or has no memory or thread for it.
    Unable = 1,
    /// The JVM was asked, and collected nothing.
    Declined,
    /// A cleaner or a finalizer did not finish in time.
    SlowCleaner,
    /// The collection itself did not.
    SlowJvm,
}

impl Trouble {
    /// 0 is no trouble.
    pub fn from_number(number: u64) -> Result<(), Self> {
        let all = [Self::Declined, Self::SlowCleaner, Self::SlowJvm];
        match all.into_iter().find(|&trouble| trouble as u64 == number) {
            None if number == 0 => Ok(()),
            trouble => Err(trouble.unwrap_or(Self::Unable)),
        }
    }

    /// The inverse of [`Self::from_number`].
    pub fn number(outcome: Result<(), Self>) -> u64 {
        outcome.map_or_else(|trouble| trouble as u64, |()| 0)
    }

    /// The cause, and what to do about it.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Unable => {
                "its JVM has no JVMTI or is of an unknown kind, or had no memory or thread to spare; use HotSpot"
            }
            Self::Declined => {
                "its JVM was asked and collected nothing; use G1, Parallel, Serial or ZGC"
            }
            Self::SlowCleaner => {
                "its cleaners and finalizers had not finished after 10 s; look for one that is stuck, with jstack"
            }
            Self::SlowJvm => {
                "its JVM had not finished after 30 s; look for a thread that holds it up, as one in a JNI critical region does"
            }
        }
    }
}

impl Garbage {
    pub(crate) fn encode(self) -> [u64; 2] {
        match self {
            Self::Owed => [0, 0],
            Self::Void => [1, 0],
            Self::Tried(occasion, outcome) => [2 + occasion as u64, Trouble::number(outcome)],
        }
    }

    pub(crate) fn decode([kind, trouble]: [u64; 2]) -> Option<Self> {
        let tried = |occasion| Self::Tried(occasion, Trouble::from_number(trouble));
        let [end, snapshot, period] = [Occasion::End, Occasion::Snapshot, Occasion::Period];
        [Self::Owed, Self::Void, tried(end), tried(snapshot), tried(period)]
            .into_iter()
            .find(|garbage| garbage.encode()[0] == kind)
    }
}
