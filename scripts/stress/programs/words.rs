//! Work for rustc, and then for the program: threads count words, and one of them panics.

use std::collections::BTreeMap;
use std::{panic, thread};

fn count(seed: usize) -> BTreeMap<String, usize> {
    assert_ne!(seed, 0);
    let mut counts = BTreeMap::new();
    for number in 0..50_000 {
        *counts.entry(format!("word {}", number * seed % 1000)).or_default() += 1;
    }
    counts
}

fn main() {
    // The usual message has the thread's id in it.
    panic::set_hook(Box::new(|_| eprintln!("a panic")));
    for worker in Vec::from_iter((0..5).map(|seed| thread::spawn(move || count(seed)))) {
        println!("{:?}", worker.join().ok().map(|counts| counts.len()));
    }
}
