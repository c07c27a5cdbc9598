//! Collects a JVM's garbage, and waits for its cleaners, until that brings nothing more.
//!
//! The cleaners run on their own threads, as they would alone. What one lets go of may have a cleaner
//! too, and is found only by the next collection.

use core::time::Duration;

use wire::garbage::Trouble;

use super::cleaners::{Cleaners, Role};
use super::jni::Env;
use super::jvmti::Jvmti;
use crate::api::doze;

/// A program that goes on making garbage would never let the rounds end. So they stop at the most,
/// or, after the fewest, once they have taken so long.
const MOST_ROUNDS: u32 = 64;
const FEWEST_ROUNDS: u32 = 3;
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(2);
/// How long cleaners are waited for in all, and threads that only may be some.
const TIME_FOR_CLEANERS: Duration = Duration::from_secs(10);
const TIME_FOR_SUSPECTS: Duration = Duration::from_secs(1);
/// A JVM declines while a thread is in a JNI critical region, which is soon over.
const TRIES: u32 = 10;
const LONGEST_NAP: Duration = Duration::from_millis(20);

pub(super) fn now() -> Duration {
    Duration::from_nanos(wire::nanos())
}

pub(super) fn collect(env: Env, jvmti: Jvmti) -> Result<(), Trouble> {
    let mut cleaners = Cleaners::new(env, jvmti).ok_or(Trouble::Unable)?;
    let (start, mut waited) = (now(), Duration::ZERO);
    cleaners.look().ok_or(Trouble::Unable)?;
    for round in 1..=MOST_ROUNDS {
        let before = cleaners.work_done();
        force(env, jvmti)?;
        let collected = now();
        wait(&mut cleaners, collected.saturating_sub(waited))?;
        waited += now().saturating_sub(collected);
        let is_late = round >= FEWEST_ROUNDS && now() > start + waited + TIME_FOR_ROUNDS;
        if cleaners.work_done() == before || is_late {
            break;
        }
    }
    Ok(())
}

fn force(env: Env, jvmti: Jvmti) -> Result<(), Trouble> {
    for _ in 0..TRIES {
        if env.loses_garbage_in(|| jvmti.collect_garbage()).ok_or(Trouble::Unable)? {
            return Ok(());
        }
        doze(LONGEST_NAP);
    }
    Err(Trouble::Declined)
}

/// Until each has been idle once. The handler comes first, since it gives the others their work.
fn wait(cleaners: &mut Cleaners, since: Duration) -> Result<(), Trouble> {
    for role in [Role::Handler, Role::Cleaner, Role::Suspect] {
        let patience = if role == Role::Suspect { TIME_FOR_SUSPECTS } else { TIME_FOR_CLEANERS };
        for &cleaner in cleaners.all.iter().filter(|cleaner| cleaner.role == role) {
            let mut nap = Duration::from_micros(200);
            while !cleaners.is_idle(cleaner).ok_or(Trouble::Unable)? {
                match now() > since + patience {
                    true if role == Role::Suspect => break,
                    true => return Err(Trouble::SlowCleaner),
                    false => doze(nap),
                }
                nap = LONGEST_NAP.min(nap * 2);
            }
        }
    }
    cleaners.look().ok_or(Trouble::Unable)?;
    let has_handler = cleaners.all.iter().any(|cleaner| cleaner.role == Role::Handler);
    if has_handler { Ok(()) } else { Err(Trouble::Unable) }
}
