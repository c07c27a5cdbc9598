//! The few functions of `jni.h` that are needed, by their places in its tables.
//!
//! A call that fails gives `None`, and leaves no exception pending.

use core::ffi::CStr;
use core::num::NonZeroUsize;

use crate::real::Function;

const VERSION: usize = 0x0001_0006;

/// Calls function `index` of the table that `this` points to.
///
/// # Safety
/// `this` is a `JavaVM`, `JNIEnv` or `jvmtiEnv` that this thread may use, and the arguments are right.
pub(super) unsafe fn invoke(this: usize, index: usize, rest: &[usize]) -> usize {
    let mut arguments = [this, 0, 0, 0, 0, 0];
    arguments.iter_mut().skip(1).zip(rest).for_each(|(place, &argument)| *place = argument);
    // SAFETY: the caller's promise.
    unsafe {
        let function = Function::at((this as *const *const usize).read().add(index).read());
        function.map_or(usize::MAX, |function| function.call_wide(arguments))
    }
}

/// A reference to a Java object. One that is used is valid on its thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Object(NonZeroUsize);

impl Object {
    pub(super) fn raw(self) -> usize {
        self.0.get()
    }
}

/// A `JavaVM` that has not been destroyed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Vm(NonZeroUsize);

impl Vm {
    pub(super) fn raw(self) -> usize {
        self.0.get()
    }

    /// `GetEnv`.
    pub(super) fn interface(self, version: usize) -> Option<NonZeroUsize> {
        let mut found = 0;
        // SAFETY: it only writes to `found`.
        let code = unsafe { invoke(self.0.get(), 6, &[&raw mut found as usize, version]) };
        NonZeroUsize::new(found).filter(|_| code as i32 == 0)
    }

    /// Runs `job` as a daemon thread of the JVM's. The caller is none yet.
    pub(super) fn attached<T>(self, name: &CStr, job: impl FnOnce(Env) -> T) -> Option<T> {
        let (mut env, wishes) = (None::<Env>, [VERSION, name.as_ptr() as usize, 0]);
        // SAFETY: `AttachCurrentThreadAsDaemon` reads a version, a name and a group.
        let code =
            unsafe { invoke(self.0.get(), 7, &[&raw mut env as usize, wishes.as_ptr() as usize]) };
        let result = job(env.filter(|_| code as i32 == 0)?);
        // SAFETY: `DetachCurrentThread`, with no Java frame on the stack.
        unsafe { invoke(self.0.get(), 5, &[]) };
        Some(result)
    }
}

/// A `JNINativeMethod`.
#[repr(C)]
pub(super) struct Native([usize; 3]);

impl Native {
    /// # Safety
    /// `function` takes a `JNIEnv`, an object and what `signature` says.
    pub(super) unsafe fn new(
        name: &'static CStr,
        signature: &'static CStr,
        function: *const (),
    ) -> Self {
        Self([name.as_ptr() as usize, signature.as_ptr() as usize, function as usize])
    }
}

/// The `JNIEnv` of this thread, which is in native code.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Env(NonZeroUsize);

impl Env {
    pub(super) fn raw(self) -> usize {
        self.0.get()
    }

    /// # Safety
    /// The arguments are right.
    unsafe fn call(self, index: usize, arguments: &[usize]) -> Option<usize> {
        // SAFETY: the caller's promise; then `ExceptionCheck` and `ExceptionClear`.
        unsafe {
            let result = invoke(self.raw(), index, arguments);
            let has_thrown = invoke(self.raw(), 228, &[]) as u8 != 0;
            if has_thrown {
                invoke(self.raw(), 17, &[]);
            }
            (!has_thrown).then_some(result)
        }
    }

    /// # Safety
    /// The arguments are right, and the function gives a reference.
    unsafe fn object(self, index: usize, arguments: &[usize]) -> Option<Object> {
        // SAFETY: the caller's promise.
        NonZeroUsize::new(unsafe { self.call(index, arguments) }?).map(Object)
    }

    /// The id of a member, from `GetFieldID` or one of its like.
    fn member(self, index: usize, class: Object, name: &CStr, signature: &CStr) -> Option<usize> {
        let arguments = [class.raw(), name.as_ptr() as usize, signature.as_ptr() as usize];
        // SAFETY: they all take these.
        unsafe { self.call(index, &arguments) }.filter(|&id| id != 0)
    }

    pub(super) fn vm(self) -> Option<Vm> {
        let mut vm = None;
        // SAFETY: `GetJavaVM`.
        unsafe { self.call(219, &[&raw mut vm as usize]) }.and(vm)
    }

    /// Runs `job`, and then drops the references that it has made.
    pub(super) fn framed<T>(self, job: impl FnOnce() -> T) -> Option<T> {
        // It takes no memory, and `-Xcheck:jni` warns of more. One is needed for each thread.
        const MOST_REFERENCES: usize = 65_000;
        // SAFETY: `PushLocalFrame`.
        unsafe { self.call(19, &[MOST_REFERENCES]) }.filter(|&code| code as i32 == 0)?;
        let result = job();
        // SAFETY: `PopLocalFrame`.
        unsafe { self.call(20, &[0]) };
        Some(result)
    }

    /// Drops a local reference, which is not used again.
    pub(super) fn forget(self, object: Object) {
        // SAFETY: `DeleteLocalRef`.
        unsafe { self.call(23, &[object.raw()]) };
    }

    pub(super) fn class(self, name: &CStr) -> Option<Object> {
        // SAFETY: `FindClass`.
        unsafe { self.object(6, &[name.as_ptr() as usize]) }
    }

    /// Gives the boot loader a new class.
    pub(super) fn define(self, file: &[u8]) -> Option<Object> {
        // SAFETY: `DefineClass`, which finds the name in the file.
        unsafe { self.object(5, &[0, 0, file.as_ptr() as usize, file.len()]) }
    }

    pub(super) fn register(self, class: Object, methods: &[Native]) -> Option<()> {
        // SAFETY: `RegisterNatives`; see `Native::new`.
        let code =
            unsafe { self.call(215, &[class.raw(), methods.as_ptr() as usize, methods.len()]) };
        (code? as i32 == 0).then_some(())
    }

    /// An object whose constructor has not run.
    pub(super) fn allocate(self, class: Object) -> Option<Object> {
        // SAFETY: `AllocObject`.
        unsafe { self.object(27, &[class.raw()]) }
    }

    pub(super) fn is_same(self, one: Object, other: Option<Object>) -> bool {
        // SAFETY: `IsSameObject`.
        unsafe { self.call(24, &[one.raw(), other.map_or(0, Object::raw)]) }.is_some_and(is_true)
    }

    pub(super) fn extends(self, class: Object, base: Object) -> bool {
        // SAFETY: `IsAssignableFrom`.
        unsafe { self.call(11, &[class.raw(), base.raw()]) }.is_some_and(is_true)
    }

    /// Whether an object that nothing refers to is gone after `job`.
    pub(super) fn loses_garbage_in(self, job: impl FnOnce() -> Option<()>) -> Option<bool> {
        let weak = self.framed(|| {
            let object = self.allocate(self.class(c"java/lang/Object")?)?;
            // SAFETY: `NewWeakGlobalRef`.
            unsafe { self.object(226, &[object.raw()]) }
        })??;
        let is_gone = job().map(|()| self.is_same(weak, None));
        // SAFETY: `DeleteWeakGlobalRef`.
        unsafe { self.call(227, &[weak.raw()]) };
        is_gone
    }

    /// What a field of `object` refers to, if that is of `class` and has such a field.
    pub(super) fn field(
        self,
        object: Object,
        [class, name, signature]: [&CStr; 3],
    ) -> Option<Option<Object>> {
        let class = self.class(class)?;
        // SAFETY: `IsInstanceOf`.
        unsafe { self.call(32, &[object.raw(), class.raw()]) }.filter(|&is| is_true(is))?;
        let id = self.member(94, class, name, signature)?;
        // SAFETY: `GetObjectField`.
        Some(unsafe { self.object(95, &[object.raw(), id]) })
    }

    /// The same for a static field.
    pub(super) fn static_field(
        self,
        [class, name, signature]: [&CStr; 3],
    ) -> Option<Option<Object>> {
        let class = self.class(class)?;
        let id = self.member(144, class, name, signature)?;
        // SAFETY: `GetStaticObjectField`.
        Some(unsafe { self.object(145, &[class.raw(), id]) })
    }

    /// Calls a static method that takes nothing, and gives a `boolean`.
    pub(super) fn ask(self, class: &CStr, name: &CStr) -> Option<bool> {
        let class = self.class(class)?;
        let id = self.member(113, class, name, c"()Z")?;
        // SAFETY: `CallStaticBooleanMethodA`.
        unsafe { self.call(119, &[class.raw(), id, 0]) }.map(is_true)
    }

    /// Calls a static method that gives nothing.
    ///
    /// # Safety
    /// The arguments are as the signature says.
    pub(super) unsafe fn tell(
        self,
        [class, name, signature]: [&CStr; 3],
        arguments: &[usize],
    ) -> Option<()> {
        let class = self.class(class)?;
        let id = self.member(113, class, name, signature)?;
        // SAFETY: `CallStaticVoidMethodA`.
        unsafe { self.call(143, &[class.raw(), id, arguments.as_ptr() as usize]) }.map(drop)
    }

    /// The content of an `int[]` that has exactly `N`.
    pub(super) fn ints<const N: usize>(self, array: Object) -> Option<[i32; N]> {
        let mut ints = [0; N];
        // SAFETY: `GetArrayLength`, which throws nothing, and `GetIntArrayRegion`.
        unsafe {
            (invoke(self.raw(), 171, &[array.raw()]) as u32 as usize == N).then_some(())?;
            self.call(203, &[array.raw(), 0, N, ints.as_mut_ptr() as usize])?;
        }
        Some(ints)
    }

    /// Copies as much of a `byte[]` as fits.
    pub(super) fn read(self, array: Object, room: &mut [u8]) -> Option<()> {
        // SAFETY: `GetArrayLength` and `GetByteArrayRegion`.
        unsafe {
            let length = room.len().min(self.call(171, &[array.raw()])? as u32 as usize);
            self.call(200, &[array.raw(), 0, length, room.as_mut_ptr() as usize]).map(drop)
        }
    }

    /// A new `byte[]`.
    pub(super) fn bytes(self, content: &[u8]) -> Option<Object> {
        // SAFETY: `NewByteArray` and `SetByteArrayRegion`.
        unsafe {
            let array = self.object(176, &[content.len()])?;
            self.call(208, &[array.raw(), 0, content.len(), content.as_ptr() as usize])?;
            Some(array)
        }
    }
}

fn is_true(jboolean: usize) -> bool {
    jboolean as u8 != 0
}
