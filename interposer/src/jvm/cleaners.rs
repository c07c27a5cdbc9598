//! Finds the threads that clean up after dead objects, and tells when they have nothing left to do.
//!
//! Each such thread waits in a `ReferenceQueue` while it is idle, which is how a library's is known.
//! One that is at work shows by the class that it runs, or perhaps by its name.

use core::ffi::CStr;

use super::jni::{Env, Object};
use super::jvmti::Jvmti;
use crate::private;

const REFERENCE: &CStr = c"java/lang/ref/Reference";
const HANDLER: &[u8] = b"Ljava/lang/ref/Reference$ReferenceHandler;";
/// How the classes start whose threads do nothing else.
const CLEANERS: [&[u8]; 3] = [
    b"Ljava/lang/ref/Finalizer$FinalizerThread;",
    b"Ljdk/internal/ref/CleanerImpl;",
    b"Lcom/sun/jna/internal/Cleaner$",
];
const TELLING_WORDS: [&[u8]; 3] = [b"clean", b"finaliz", b"dispos"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The JVM's thread that fills the queues. It also frees direct buffers.
    Handler,
    Cleaner,
    /// Its name is a cleaner's.
    Suspect,
}

#[derive(Clone, Copy)]
pub(super) struct Cleaner {
    thread: Object,
    pub(super) role: Role,
}

pub(super) struct Cleaners {
    env: Env,
    jvmti: Jvmti,
    queue: Object,
    pub(super) all: Vec<Cleaner>,
}

impl Cleaners {
    pub(super) fn new(env: Env, jvmti: Jvmti) -> Option<Self> {
        let queue = env.class(c"java/lang/ref/ReferenceQueue")?;
        Some(Self { env, jvmti, queue, all: Vec::new() })
    }

    /// Adds those that show now. Their references lie in the caller's frame.
    pub(super) fn look(&mut self) -> Option<()> {
        let (env, mut outcome) = (self.env, Some(()));
        self.jvmti.each_thread(|thread| {
            let role = env.framed(|| self.role_of(thread)).flatten();
            let known = self.all.iter_mut().find(|it| env.is_same(it.thread, Some(thread)));
            match (known, role) {
                (None, Some(role)) => {
                    outcome = outcome.and(private::push(&mut self.all, Cleaner { thread, role }));
                    return;
                }
                (Some(known), Some(Role::Cleaner)) => known.role = Role::Cleaner,
                _ => {}
            }
            env.forget(thread);
        })?;
        outcome
    }

    fn role_of(&self, thread: Object) -> Option<Role> {
        let of_signature = |signature: &[u8]| match signature {
            HANDLER => Some(Role::Handler),
            _ => CLEANERS.iter().any(|start| signature.starts_with(start)).then_some(Role::Cleaner),
        };
        let is_telling = |name: &[u8]| {
            let has =
                |word: &&[u8]| name.windows(word.len()).any(|it| it.eq_ignore_ascii_case(word));
            TELLING_WORDS.iter().any(has)
        };
        let mut outermost = self.jvmti.classes::<4>(thread, false);
        outermost
            .find_map(|class| self.jvmti.with_signature(class, of_signature)?)
            .or_else(|| self.is_in_queue(thread).then_some(Role::Cleaner))
            .or_else(|| self.jvmti.with_name(thread, is_telling)?.then_some(Role::Suspect))
    }

    /// Whether it waits in a queue, or has just been woken there.
    fn is_in_queue(&self, thread: Object) -> bool {
        self.jvmti.classes::<12>(thread, true).any(|class| self.env.extends(class, self.queue))
    }

    /// Whether it is done with all that it had been given before this call.
    pub(super) fn is_idle(&self, Cleaner { thread, role }: Cleaner) -> Option<bool> {
        let env = self.env;
        env.framed(|| {
            if !self.jvmti.state(thread)?.is_alive() {
                return Some(true);
            }
            match role {
                Role::Handler => self.is_handler_idle(thread),
                // It may have gone from its queue to a wait in a cleaner, and then back.
                Role::Cleaner => Some(
                    self.is_in_queue(thread) && self.is_asleep(thread)? && self.is_in_queue(thread),
                ),
                Role::Suspect => self.is_asleep(thread),
            }
        })?
    }

    fn is_handler_idle(&self, thread: Object) -> Option<bool> {
        if let Some(has_waited) = self.env.ask(REFERENCE, c"waitForReferenceProcessing") {
            return Some(!has_waited);
        }
        // Java 8.
        let pending =
            self.env.static_field([REFERENCE, c"pending", c"Ljava/lang/ref/Reference;"])?;
        let reference = self.env.class(REFERENCE)?;
        let is_at_home = || {
            let mut innermost = self.jvmti.classes::<3>(thread, true);
            innermost.any(|class| self.env.is_same(class, Some(reference)))
        };
        Some(pending.is_none() && self.is_asleep(thread)? && is_at_home())
    }

    /// Whether it waits, and has not been told to go on. `notify` changes a thread's state at once.
    /// A condition, which queues use in Java 19 to 23, only takes it off its list.
    fn is_asleep(&self, thread: Object) -> Option<bool> {
        const BLOCKER: [&CStr; 3] = [c"java/lang/Thread", c"parkBlocker", c"Ljava/lang/Object;"];
        const WAITER: [&CStr; 3] = [
            c"java/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionObject",
            c"firstWaiter",
            c"Ljava/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionNode;",
        ];
        let state = self.jvmti.state(thread)?;
        if !state.is_parked() {
            return Some(state.is_waiting());
        }
        let blocker = self.env.field(thread, BLOCKER).flatten();
        Some(blocker.and_then(|blocker| self.env.field(blocker, WAITER)?).is_some())
    }

    /// It stays the same while none of them runs.
    pub(super) fn work_done(&self) -> u64 {
        let sure = self.all.iter().filter(|cleaner| cleaner.role != Role::Suspect);
        sure.filter_map(|cleaner| self.jvmti.cpu_nanos(cleaner.thread)).fold(0, u64::wrapping_add)
    }
}
