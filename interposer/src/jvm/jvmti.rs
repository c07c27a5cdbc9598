//! The few functions of `jvmti.h` that are needed, by their places in its table.

use core::ffi::{CStr, c_char};
use core::num::NonZeroUsize;

use super::jni::{Object, Vm, invoke};

const VERSION: usize = 0x3001_0100;

/// The numbers of bits in `jvmtiCapabilities`.
#[derive(Clone, Copy)]
pub(super) enum Capability {
    ThreadCpuTime = 23,
    VirtualThreads = 44,
}

/// A `jvmtiEnv`. Any of the JVM's threads may use it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Jvmti(NonZeroUsize);

#[derive(Clone, Copy)]
pub(super) struct ThreadState(u32);

impl ThreadState {
    pub(super) fn is_alive(self) -> bool {
        self.0 & 0x1 != 0
    }

    pub(super) fn is_waiting(self) -> bool {
        self.0 & 0x80 != 0
    }

    pub(super) fn is_parked(self) -> bool {
        self.0 & 0x200 != 0
    }
}

/// A `jvmtiExtensionEventInfo`.
#[repr(C)]
struct Extension {
    index: i32,
    id: *const c_char,
    description: *const c_char,
    parameter_count: i32,
    /// Each is a name and two more words.
    parameters: *const [usize; 3],
}

impl Jvmti {
    /// A new one, which lasts as long as the JVM.
    pub(super) fn with(vm: Vm, capability: Capability) -> Option<Self> {
        let (jvmti, wanted) = (Self(vm.interface(VERSION)?), [1u64 << capability as u32, 0]);
        // SAFETY: `AddCapabilities`.
        unsafe { jvmti.call(141, &[wanted.as_ptr() as usize]) }.map(|()| jvmti)
    }

    /// # Safety
    /// The arguments are right.
    unsafe fn call(self, index: usize, arguments: &[usize]) -> Option<()> {
        // SAFETY: the caller's promise.
        (unsafe { invoke(self.0.get(), index, arguments) } as u32 == 0).then_some(())
    }

    /// # Safety
    /// The function takes `subject`, and a place for a `T`.
    unsafe fn get<T: Default>(self, index: usize, subject: usize) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the caller's promise.
        unsafe { self.call(index, &[subject, &raw mut value as usize]) }.map(|()| value)
    }

    /// Gives `each` the items of a list that the JVM makes.
    ///
    /// # Safety
    /// The function takes places for a count and for an array of `T`.
    unsafe fn list<T>(self, index: usize, each: impl FnMut(&T)) -> Option<()> {
        let (mut count, mut items) = (0u32, core::ptr::null::<T>());
        // SAFETY: the caller's promise.
        unsafe {
            self.call(index, &[&raw mut count as usize, &raw mut items as usize])?;
            (0..count as usize).map(|index| &*items.add(index)).for_each(each);
            self.call(46, &[items as usize])
        }
    }

    /// Shows `job` a text that the JVM has made, and gives that back.
    ///
    /// # Safety
    /// It is null or such a text, and is not used again.
    unsafe fn consume<T>(self, text: usize, job: impl FnOnce(&[u8]) -> T) -> Option<T> {
        // SAFETY: the caller's promise; then `Deallocate`.
        (text != 0).then(|| unsafe {
            let result = job(CStr::from_ptr(text as *const _).to_bytes());
            self.call(46, &[text]);
            result
        })
    }

    /// Unlike `System.gc()`, it cannot be switched off.
    pub(super) fn collect_garbage(self) -> Option<()> {
        // SAFETY: `ForceGarbageCollection`.
        unsafe { self.call(107, &[]) }
    }

    pub(super) fn each_thread(self, mut each: impl FnMut(Object)) -> Option<()> {
        // SAFETY: `GetAllThreads`.
        unsafe { self.list(3, |&thread| each(thread)) }
    }

    pub(super) fn state(self, thread: Object) -> Option<ThreadState> {
        // SAFETY: `GetThreadState`.
        unsafe { self.get(16, thread.raw()) }.map(ThreadState)
    }

    pub(super) fn cpu_nanos(self, thread: Object) -> Option<u64> {
        // SAFETY: `GetThreadCpuTime`.
        unsafe { self.get(136, thread.raw()) }
    }

    pub(super) fn with_name<T>(self, thread: Object, job: impl FnOnce(&[u8]) -> T) -> Option<T> {
        // SAFETY: `GetThreadInfo` fills four words, of which the first is the name.
        unsafe { self.consume(self.get::<[usize; 4]>(8, thread.raw())?[0], job) }
    }

    /// The classes of a thread's `N` innermost frames, or of its outermost.
    pub(super) fn classes<const N: usize>(
        self,
        thread: Object,
        are_innermost: bool,
    ) -> impl Iterator<Item = Object> {
        let (mut frames, mut count) = ([[0usize; 2]; N], 0u32);
        // SAFETY: `GetFrameCount`, and `GetStackTrace`, which gives a method and a place for each.
        unsafe {
            let depth = if are_innermost { None } else { self.get::<u32>(15, thread.raw()) };
            let start = (depth.unwrap_or(0) as usize).min(N).wrapping_neg();
            let (frames, count) = (frames.as_mut_ptr() as usize, &raw mut count as usize);
            self.call(103, &[thread.raw(), start, N, frames, count]);
        }
        // SAFETY: `GetMethodDeclaringClass`. No collection of garbage is waited for meanwhile, and
        // the JVM refuses the id of a method that one has unloaded.
        let class = move |[method, _]: [usize; 2]| unsafe { self.get(64, method) }?;
        frames.into_iter().take(count as usize).filter_map(class)
    }

    /// A class's name has the form `Ljava/lang/Object;`.
    pub(super) fn with_signature<T>(
        self,
        class: Object,
        job: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        // SAFETY: `GetClassSignature`. The generic one is not asked for, since the rest is 0.
        unsafe { self.consume(self.get(47, class.raw())?, job) }
    }

    /// The word that a thread, or else this one, keeps for this `jvmtiEnv`. It starts as 0.
    pub(super) fn storage(self, thread: Option<Object>) -> Option<usize> {
        // SAFETY: `GetThreadLocalStorage`.
        unsafe { self.get(101, thread.map_or(0, Object::raw)) }
    }

    pub(super) fn set_storage(self, word: usize) -> Option<()> {
        // SAFETY: `SetThreadLocalStorage`.
        unsafe { self.call(102, &[0, word]) }
    }

    /// Has `callback` called at each extension event of that name.
    ///
    /// # Safety
    /// It takes what the event gives.
    pub(super) unsafe fn listen(self, name: &[u8], callback: *const ()) -> Option<()> {
        let mut found = None;
        // SAFETY: `GetExtensionEvents`, all of whose texts and arrays are to be given back;
        // `SetExtensionEventCallback`; and `SetEventNotificationMode`, for all threads.
        unsafe {
            self.list(124, |event: &Extension| {
                if self.consume(event.id as usize, |id| id == name) == Some(true) {
                    found = Some(event.index as usize);
                }
                let parameters = (0..event.parameter_count as usize)
                    .map(|index| event.parameters.add(index).read()[0]);
                for memory in parameters
                    .chain([event.description, event.parameters.cast()].map(<*const _>::addr))
                {
                    self.call(46, &[memory]);
                }
            })?;
            self.call(125, &[found?, callback as usize])?;
            self.call(1, &[1, found?, 0])
        }
    }
}
