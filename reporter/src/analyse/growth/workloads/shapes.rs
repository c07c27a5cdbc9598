//! What programs do with memory over time: leaks, and what only looks like one.

use std::f64::consts::TAU;
use std::ops::Range;

use super::script::{NEVER, Script, Site};

pub(super) type Shape = (&'static str, fn(&mut Script));

pub(super) const LEAKS: [Shape; 20] = [
    ("steady", |it| _ = leak(it, 0.0)),
    ("starts late", |it| {
        let start = it.between(0.3..0.7);
        leak(it, start);
    }),
    ("in bursts", bursts),
    ("in irregular bursts", |it| {
        let (site, count) = (it.site(), it.count(10..30));
        let moments = Vec::from_iter((0..count).map(|_| it.between(0.0..1.0)));
        let bytes = bursts_at(it, site, moments);
        it.blame(site, bytes, 2.0);
    }),
    ("in few bursts after a stated warm-up", |it| {
        let (site, count, phase) = (it.site(), it.count(6..9), it.between(0.1..0.7));
        for burst in 0..count {
            let start = (burst as f64 + phase) / count as f64;
            keep(it, site, 200, start..start + 0.001);
        }
        it.warm_up = it.between(0.4..0.6);
        it.blame(site, 200.0 * count as f64 * site.size, 1.5);
    }),
    ("in a busy site", busy_leak),
    ("in a large pool", |it| {
        let (site, blocks) = pool(it);
        keep(it, site, blocks, 0.0..1.0);
        it.blame(site, blocks as f64 * site.size, 1.5);
    }),
    ("doubles one buffer", |it| doubling(it, 1)),
    ("doubles it from several callers", |it| {
        let callers = it.count(2..6);
        doubling(it, callers);
    }),
    ("doubles it beside a cache or a sawtooth", |it| {
        let (other, until, total) = (it.site(), it.between(0.55..0.8), it.scale(1e6..1e8));
        let other = Site { size: total / 300.0, ..other };
        if it.chance(0.5) {
            keep(it, other, 600, 0.0..until);
        } else {
            sawtooth(it, other, until, 1000);
        }
        doubling_to(it, 1, total);
    }),
    ("over many stacks", spread),
    ("on a sawtooth", leak_on_sawtooth),
    ("under another site's noise", |it| {
        let (loud, size) = (it.site(), leak(it, 0.0).size);
        let loud = Site { size: size * it.scale(100.0..1000.0), ..loud };
        requests(it, loud, 2000, 0.02);
    }),
    ("after the site's warm-up", |it| {
        let (site, end, blocks) = (leak(it, 0.0), it.between(0.05..0.4), it.count(500..4000));
        keep(it, site, blocks, 0.0..end);
    }),
    ("beside a step of the site", |it| {
        let (site, at) = (leak(it, 0.0), it.between(0.1..0.95));
        let bytes = site.size * it.scale(100.0..100_000.0);
        it.sized(site, bytes as u64, at..NEVER, false);
    }),
    ("at a changing pace", changing_pace),
    ("slows and then stays steady", |it| {
        let (site, knee, blocks) = (it.site(), it.between(0.3..0.62), it.count(500..3000));
        for block in 0..blocks {
            let born = (block as f64 + it.between(0.0..1.0)) / blocks as f64;
            if born < knee || block % 3 == 0 {
                it.block(site, born, NEVER);
            }
        }
        // Either pace is a right answer, and so is any between them.
        it.blame(site, 0.58 * blocks as f64 * site.size, 2.0);
    }),
    ("two at once", |it| _ = (leak(it, 0.0), leak(it, 0.0))),
    ("freed at exit", |it| {
        let share = it.scale(0.002..0.15);
        leak(it, 0.0);
        it.tear_down(share);
    }),
    ("idle before exit", |it| {
        let share = it.between(0.55..0.9);
        leak(it, 0.0);
        it.squeeze(share);
    }),
];

pub(super) const LOOK_ALIKES: [Shape; 21] = [
    ("warm-up", |it| {
        let (site, end, blocks) = (it.site(), it.between(0.02..0.5), it.count(100..3000));
        keep(it, site, blocks, 0.0..end);
    }),
    ("warm-up that fades", fading),
    ("warm-up with a tail that fades", |it| {
        let (site, knee, mean) = (it.site(), it.between(0.1..0.5), it.between(0.05..0.3));
        keep(it, site, 1000, 0.0..knee);
        for _ in 0..it.count(200..1000) {
            let born = knee + it.wait(mean);
            it.block(site, born, NEVER);
        }
    }),
    ("warm-up in bursts", |it| {
        let (site, count, end) = (it.site(), it.count(6..30), it.between(0.2..0.6));
        let moments = it.moments(count, 0.0..end);
        bursts_at(it, site, moments);
    }),
    ("bursts that fade", |it| {
        let (site, count, mean) = (it.site(), it.count(8..40), it.scale(0.05..0.25));
        let moments = Vec::from_iter((0..count).map(|_| it.wait(mean)));
        bursts_at(it, site, moments);
    }),
    ("stated warm-up, then a step", |it| {
        let (site, count, end) = (it.site(), it.count(4..30), it.between(0.3..0.6));
        let mut moments = it.moments(count, 0.0..end);
        moments.push(it.between(end..1.0));
        bursts_at(it, site, moments);
        it.warm_up = end;
    }),
    ("bounded cache", |it| cache(it, 0.05..0.5)),
    ("cache that fills late", |it| cache(it, 0.5..0.8)),
    ("sawtooth", |it| {
        let (site, period) = (it.site(), it.scale(0.01..0.6));
        sawtooth(it, site, period, 2000);
    }),
    ("collector's cycles", collector),
    ("buffer for the largest request yet", |it| {
        let (site, count, most) = (it.site(), it.count(30..3000), it.scale(1e5..1e8));
        let mut largest = 0.0;
        for born in it.moments(count, 0.0..1.0) {
            let bytes = it.wait(most);
            if bytes > largest {
                it.lives
                    .last_mut()
                    .filter(|_| largest > 0.0)
                    .into_iter()
                    .for_each(|it| it.died = born);
                it.sized(site, bytes as u64, born..NEVER, largest > 0.0);
                largest = bytes;
            }
        }
    }),
    ("single step", |it| steps(it, 1)),
    ("two or three steps", |it| {
        let count = it.pick(&[2, 3]);
        steps(it, count);
    }),
    ("noisy plateau", |it| {
        let (site, life) = (it.site(), it.scale(0.003..0.15));
        requests(it, site, 3000, life);
    }),
    ("large pool", |it| _ = pool(it)),
    ("cache that fills in a large pool", |it| {
        let ((site, blocks), end) = (pool(it), it.between(0.3..0.75));
        keep(it, site, blocks, 0.0..end);
    }),
    ("random walk", walk),
    ("load that rises and falls", tide),
    ("final spike", |it| {
        let (site, share, blocks) = (it.site(), it.scale(0.005..0.12), it.count(100..2000));
        requests(it, site, 500, 0.01);
        keep(it, site, blocks, 1.0 - share..1.0);
    }),
    ("pool that changes hands", handover),
    ("trickle", |it| {
        let (site, blocks) = (it.site(), it.count(10..200));
        let site = Site { size: it.between(500.0..4000.0) / blocks as f64, ..site };
        keep(it, site, blocks, 0.0..1.0);
    }),
];

/// A shape among the sites that any program has. One in four frees all at its end.
pub(super) fn write(shape: Shape, seed: u64) -> Script {
    let mut it = Script::new(seed);
    for _ in 0..it.count(1..4) {
        let (site, end) = (it.site(), it.scale(0.001..0.1));
        keep(&mut it, site, 50, 0.0..end);
    }
    for _ in 0..it.count(1..4) {
        let (site, life, blocks) = (it.site(), it.scale(0.0001..0.03), it.count(200..1000));
        requests(&mut it, site, blocks, life);
    }
    shape.1(&mut it);
    if it.chance(0.25) {
        let share = it.scale(0.001..0.03);
        it.tear_down(share);
    }
    it
}

fn keep(it: &mut Script, site: Site, blocks: usize, during: Range<f64>) {
    for born in it.moments(blocks, during) {
        it.block(site, born, NEVER);
    }
}

/// Blocks that live for `life` on average.
fn requests(it: &mut Script, site: Site, blocks: usize, life: f64) {
    for born in it.moments(blocks, 0.0..1.0) {
        let died = born + it.wait(life);
        it.block(site, born, died);
    }
}

fn leak(it: &mut Script, start: f64) -> Site {
    let site = it.site();
    let blocks = it.count(30..2000).max((30_000.0 / site.size) as usize);
    keep(it, site, blocks, start..1.0);
    it.blame(site, blocks as f64 * site.size / (1.0 - start), 1.5);
    site
}

fn bursts(it: &mut Script) {
    let (site, count, blocks) = (it.site(), it.count(6..40), it.count(60..120));
    let (gap, phase, jitter) = (1.0 / count as f64, it.between(0.0..1.0), it.between(0.0..0.5));
    for burst in 0..count {
        let start = (gap * (burst as f64 + phase + jitter * it.between(-1.0..1.0))).abs();
        let (length, scale) = (gap * it.scale(0.001..0.3), it.between(0.5..1.5));
        keep(it, site, (blocks as f64 * scale) as usize, start..start + length);
    }
    it.blame(site, (count * blocks) as f64 * site.size, 1.5);
}

/// Each of another size. Returns the bytes of all.
fn bursts_at(it: &mut Script, site: Site, moments: Vec<f64>) -> f64 {
    let burst = |start: f64| {
        let blocks = it.between(20.0..420.0) as usize;
        keep(it, site, blocks, start..start + 0.0005);
        blocks as f64 * site.size
    };
    moments.into_iter().map(burst).sum()
}

/// Entries of many sizes that are replaced at random. Returns how many blocks make 10 to 20 times
/// the jitter of their sum.
fn pool(it: &mut Script) -> (Site, usize) {
    let (site, slots, life) = (it.site(), it.count(200..400), it.between(0.01..0.022));
    let site = Site { size: site.size.max(500.0), spread: 0.9, ..site };
    for _ in 0..slots {
        let mut born = 0.0;
        while born < 1.0 {
            let died = born + it.wait(life);
            it.block(site, born, died);
            born = died;
        }
    }
    (site, (0.52 * (slots as f64).sqrt() * it.between(10.0..20.0)) as usize)
}

/// From one in 50 to one in 10 of a site's blocks is never freed.
fn busy_leak(it: &mut Script) {
    let (site, life, blocks) = (it.site(), it.scale(0.0005..0.03), it.count(160..800));
    requests(it, site, 8000, life);
    keep(it, site, blocks, 0.0..1.0);
    it.blame(site, blocks as f64 * site.size, 1.5);
}

/// A buffer that is appended to at an even pace.
fn doubling(it: &mut Script, callers: usize) {
    let total = it.scale(1e5..1e10);
    doubling_to(it, callers, total);
}

fn doubling_to(it: &mut Script, callers: usize, total: f64) {
    let site = it.site();
    let (factor, is_realloc) = (it.pick(&[2.0, 2.0, 1.5]), it.chance(0.7));
    let (mut room, mut born) = (it.scale(16.0..1024.0), 0.0);
    let ways = Vec::from_iter((0..callers).map(|_| it.other_way(site)));
    while born < 1.0 {
        let (full, site) = (room / total, it.pick(&ways));
        // Without `realloc`, the old one goes once it has been copied.
        let died = if is_realloc { full } else { full + 1e-9 };
        it.sized(site, room as u64, born..died, is_realloc && born > 0.0);
        (room, born) = (room * factor, full);
    }
    // Its room is up to `factor` times its content.
    it.blame(site, total * f64::sqrt(factor), 1.7);
}

/// No stack need leak more than a block or two.
fn spread(it: &mut Script) {
    let (site, stacks) = (it.site(), it.count(8..400));
    let ways = Vec::from_iter((0..stacks).map(|_| it.other_way(site)));
    let blocks = it.count(100..2000).max((30_000.0 / site.size) as usize);
    for born in it.moments(blocks, 0.0..1.0) {
        let way = it.pick(&ways);
        it.block(way, born, NEVER);
    }
    it.blame(site, blocks as f64 * site.size, 1.5);
}

fn sawtooth(it: &mut Script, site: Site, period: f64, blocks: usize) {
    let jitter = it.between(0.0..0.2);
    let mut flush = period;
    for born in it.moments(blocks, 0.0..1.0) {
        while flush <= born {
            flush += period * (1.0 + jitter * it.between(-1.0..1.0));
        }
        it.block(site, born, flush);
    }
}

/// A whole run leaks from half a tooth to five.
fn leak_on_sawtooth(it: &mut Script) {
    let (site, period, blocks) = (it.site(), it.scale(0.01..0.15), it.count(300..600));
    let tooth = blocks as f64 / it.scale(0.5..5.0);
    sawtooth(it, site, period, ((tooth / period) as usize).min(10_000));
    keep(it, site, blocks, 0.0..1.0);
    it.blame(site, blocks as f64 * site.size, 1.5);
}

/// A leak that follows a load of days and nights.
fn changing_pace(it: &mut Script) {
    let (site, days, swing) = (it.site(), it.scale(1.5..8.0), it.between(0.3..0.9));
    let phase = it.between(0.0..TAU);
    for born in it.moments(2000, 0.0..1.0) {
        if it.chance((1.0 + swing * (phase + TAU * days * born).sin()) / 2.0) {
            it.block(site, born, NEVER);
        }
    }
    it.blame(site, 1000.0 * site.size, 1.5);
}

/// A table of so many keys, each made when it is first asked for.
fn fading(it: &mut Script) {
    let (site, mean) = (it.site(), it.scale(0.03..0.4));
    for _ in 0..it.count(200..4000) {
        let born = it.wait(mean);
        it.block(site, born, NEVER);
    }
}

/// Once it is full, it evicts its oldest entry or any, or it takes no more. It may have an index
/// that doubles.
fn cache(it: &mut Script, full: Range<f64>) {
    let (site, full, blocks) = (it.site(), it.between(full), it.count(300..3000));
    let (births, policy) = (it.moments(blocks, 0.0..1.0), it.pick(&["oldest", "any", "none"]));
    let room = births.partition_point(|&born| born < full).max(1);
    let mut entries = births[..room].to_vec();
    for (turn, &now) in births[room..].iter().enumerate().filter(|_| policy != "none") {
        let slot =
            if policy == "any" { it.between(0.0..room as f64) as usize } else { turn % room };
        it.block(site, std::mem::replace(&mut entries[slot], now), now);
    }
    entries.into_iter().for_each(|born| it.block(site, born, NEVER));
    if it.chance(0.5) {
        let (index, mut slots) = (it.site(), 1);
        while slots <= room {
            let died = if 2 * slots <= room { births[2 * slots - 1] } else { NEVER };
            it.sized(index, 16 * slots as u64, births[slots - 1]..died, slots > 1);
            slots *= 2;
        }
    }
}

/// Garbage waits for the next young collection. What survives one waits for a full one.
fn collector(it: &mut Script) {
    let (site, young) = (it.site(), it.scale(0.01..0.15));
    let (old, life) =
        (young * it.count(2..(0.6 / young) as usize + 1) as f64, it.scale(0.002..0.05));
    for born in it.moments(4000, 0.0..1.0) {
        let (unused, next) = (born + it.wait(life), (born / young).ceil() * young);
        it.block(site, born, if unused < next { next } else { (unused / old).ceil() * old });
    }
}

/// Of one site that is otherwise steady. Each may take a while.
fn steps(it: &mut Script, count: usize) {
    let site = it.site();
    if it.chance(0.5) {
        requests(it, site, 1000, 0.01);
    }
    for _ in 0..count {
        let (start, length, blocks) =
            (it.between(0.05..0.98), it.scale(0.0001..0.04), it.count(50..1000));
        keep(it, site, blocks, start..start + length);
    }
}

/// A queue whose producer is as fast as its consumer.
fn walk(it: &mut Script) {
    let (site, turns) = (it.site(), it.count(500..5000));
    let mut queue = vec![0.0; it.count(1..300)];
    for now in it.moments(turns, 0.0..1.0) {
        if it.chance(0.5) {
            queue.push(now);
        } else if let Some(born) = queue.pop() {
            it.block(site, born, now);
        }
    }
    queue.into_iter().for_each(|born| it.block(site, born, NEVER));
}

/// Sessions, of which there are many by day and few by night. It sees at least one evening.
fn tide(it: &mut Script) {
    let (site, days, life) = (it.site(), it.scale(0.9..5.0), it.scale(0.005..0.04));
    for born in it.moments(8000, 0.0..1.0) {
        if it.chance(0.55 - 0.45 * (TAU * days * born).cos()) {
            let died = born + it.wait(life);
            it.block(site, born, died);
        }
    }
}

/// The entries that start-up made are replaced, one by one, by those of another function.
fn handover(it: &mut Script) {
    let (old, blocks, end) = (it.site(), it.count(200..2000), it.between(0.9..2.0));
    let new = it.twin(old);
    for replaced in it.moments(blocks, 0.02..end) {
        let born = it.between(0.0..0.02);
        it.block(old, born, replaced);
        it.block(new, replaced, NEVER);
    }
}
