//! What a stack of Java code says of the blocks that it makes.

use wire::Language;

use crate::analyse::{Frame, Label, whose};
use crate::capture::Kind;
use crate::suppress::jvm::{self, Maker, name, starts};

/// What runs once: loading a library, and the caches that JNA fills for each type and method.
const ONCE: &str = "java.lang.Runtime.load pthread_once __pthread_once _dl_init \
    com.sun.jna.NativeLibrary. com.sun.jna.Native.register com.sun.jna.Structure$FFIType";
/// These take back an `Inflater` when its stream is closed, for a jar that stays open.
const JAR_POOLS: &str = "sun.net.www.protocol.jar.JarURLConnection. \
    jdk.internal.loader.BuiltinClassLoader.findResourceAsStream";
const NETTY_POOLS: &str = "io.netty.buffer.PoolArena$DirectArena.newChunk \
    io.netty.buffer.AdaptivePoolingAllocator";
const JNA_CALLS: &str = "com.sun.jna.Native.invoke";
/// What only a cleaner can free, unless Netty asks for it.
const UNCLOSABLE: &str =
    "java.nio.DirectByteBuffer. jdk.internal.foreign. sun.nio.ch.FileChannelImpl.map";
const UNCLOSABLE_IN_JNA: &str = "com.sun.jna.NativeString com.sun.jna.StringArray com.sun.jna.Structure \
    com.sun.jna.Function. com.sun.jna.CallbackReference com.sun.jna.ptr.";

/// The arrays that ND4J makes for an op's arguments, and for a product in another order.
const UNCLOSABLE_IN_ND4J: &str = "org.nd4j.linalg.api.ndarray.BaseNDArray.mmuli";
const ND4J_OPS: &str = "org.nd4j.linalg.api.ops.";

const ASSERTION: &str = "dripline.Assertion.run";

/// How the names of methods start that hand out something new.
const MAKERS: &str = "<init> new create open init alloc malloc calloc";

/// How many blocks of one site, for each thread that made any, may be a library's own.
pub(super) const MOST_KEPT: u64 = 8;
const MOST_CHUNKS: u64 = 2;
const MOST_JARS: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Nature {
    Once,
    /// It outlives its use, and so many for each thread are no leak.
    Pooled(u64),
    /// The JDK makes it for the program.
    Resource,
    /// The stream of an `Inflater`, which is a resource.
    Inflater,
    /// An `Inflater` gets it when it is first read, whoever has made that.
    Window,
    /// A native library makes it, for the program or for itself.
    Native,
}

impl Nature {
    /// `None` unless Java code of a program made it.
    pub(super) fn of(frames: &[Frame]) -> Option<Self> {
        let innermost = frames.iter().find(|frame| frame.is_managed())?;
        let maker = jvm::maker(frames, Kind::Reachable);
        if innermost.language != Language::Java || maker == Maker::Jvm {
            return None;
        }
        let has = |list| frames.iter().any(|frame| starts(name(frame), list));
        let method = name(innermost).strip_prefix("java.util.zip.Inflater.");
        Some(match maker {
            _ if method.is_some_and(|method| method != "init") => Self::Window,
            _ if has(ONCE) || initialiser(frames).is_some_and(|it| !it.is_own()) => Self::Once,
            Maker::References => Self::Pooled(MOST_KEPT),
            Maker::Jdk if has(JAR_POOLS) => Self::Pooled(MOST_JARS),
            _ if has(NETTY_POOLS) => Self::Pooled(MOST_CHUNKS),
            // JNA keeps each thread's `errno` in a block.
            _ if name(innermost).starts_with(JNA_CALLS) && !has("ffi_call") => Self::Pooled(1),
            Maker::Jdk if method.is_some() => Self::Inflater,
            Maker::Jdk => Self::Resource,
            _ => Self::Native,
        })
    }
}

/// One that only runs an assertion sets nothing up by that.
fn initialiser<'f, 'a>(frames: &'f [Frame<'a>]) -> Option<&'f Frame<'a>> {
    let mut inside = frames.iter().take_while(|frame| name(frame) != ASSERTION);
    inside.find(|frame| name(frame).ends_with(".<clinit>"))
}

/// Whether a few such blocks are no leak of the program's: a class was being initialised, or only a
/// build tool or a container was at work. A whole program may run in an initialiser, as Scala's do.
pub(super) fn is_set_up(frames: &[Frame]) -> bool {
    let may_be_programs =
        |frame: &Frame| frame.label == Label::Truncated || whose::is_written_in_java(frame);
    initialiser(frames).is_some() || !frames.iter().any(may_be_programs)
}

/// A guess for where nothing was scanned: whether the program called for a new object.
pub(super) fn seems_handle(frames: &[Frame]) -> bool {
    let managed = || frames.iter().filter(|frame| frame.is_managed());
    let mut inside = managed().take(1).chain(managed().take_while(|frame| !frame.is_own()));
    inside.any(|frame| starts(name(frame).rsplit('.').next().unwrap_or_default(), MAKERS))
}

/// Whether the program has no call to free it with.
pub(in crate::analyse) fn is_unclosable(frames: &[Frame]) -> bool {
    let names = || frames.iter().filter(|frame| frame.is_managed()).map(name);
    let inside = |packages| names().take_while(move |name| starts(name, packages));
    let asker = names().find(|name| !starts(name, "java. jdk. sun."));
    let is_buffer = inside("java. jdk. sun.").any(|name| starts(name, UNCLOSABLE));
    (is_buffer && !asker.is_some_and(|name| name.starts_with("io.netty.")))
        || inside("com.sun.jna.").any(|name| starts(name, UNCLOSABLE_IN_JNA))
        || inside("org.nd4j.").any(|name| {
            name == UNCLOSABLE_IN_ND4J || (name.starts_with(ND4J_OPS) && name.ends_with(".<init>"))
        })
}

/// Whether it is a pointer of JavaCPP's that ND4J has made for a call.
pub(super) fn is_nd4js_pointer(frames: &[Frame]) -> bool {
    let mut names = frames.iter().filter(|frame| frame.is_managed()).map(name);
    names
        .find(|name| !name.starts_with("org.bytedeco."))
        .is_some_and(|it| it.starts_with("org.nd4j."))
}
