//! Captures of `drawn.c`, for the tests of the formats that draw.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Run, Scratch, built, program, repository};

pub const LOST: u64 = 3 * 1000 + 5000;
pub const ALIVE: u64 = LOST + 5 * 4000 + 2400 + 1500;
pub const FREED: u64 = 700 + 200 * 64 + 100_000;

const HOSTILE: &[u8] = b"</script><!--<img src=x onerror=alert(1)>]]>&amp;\"';\x1b[2J\xff\nend 7";
/// How it starts, and how it goes on after its second semicolon, as every format must show it.
pub const SHOWN: [&str; 2] =
    ["</script><!--<img src=x onerror=alert(1)>]]>&amp", "\\u{1b}[2J\u{fffd}"];

/// It has `run.drip`, of a run with these options and arguments.
pub fn recorded(options: &[&str], arguments: &[&str]) -> Scratch {
    let scratch = built("drawn.c");
    let run = [&["run", "--wipe", "-o", "run.drip"], options, &["./test"], arguments];
    scratch.dripline(&run.concat()).succeed();
    scratch
}

/// The same where a symbol, the source's path, the program's name, an argument, an op, a snapshot, a
/// Python frame and a kind of resource are hostile.
pub fn hostile() -> Scratch {
    let (scratch, name) = (Scratch::new(), OsStr::from_bytes(HOSTILE));
    // A path that is no UTF-8 is not found again, and this source is to be quoted.
    let folder = scratch.path(&format!("a{}", String::from_utf8_lossy(HOSTILE)));
    fs::create_dir_all(&folder).unwrap();
    let (source, binary) = (folder.join("drawn.c"), folder.with_extension("bin"));
    let code = fs::read_to_string(program("drawn.c")).unwrap();
    let code = code.replace("// @rows", &format!("// {}", SHOWN[0])).replace('\n', "\r\n");
    fs::write(&source, format!("\u{feff}{code}")).unwrap();
    let includes = [program(""), repository("interposer/include").display().to_string()];
    let mut compile = scratch.command(&["cc", "-g", "-I", &includes[0], "-I", &includes[1]]);
    compile.arg(&source).args(["-o", "test", "-ldl"]).succeed();

    // Where there are lines, the name comes from those. So the symbol is changed in a copy without.
    let rename = [b"keep_cache=", HOSTILE].concat();
    let mut strip = scratch.command(&["objcopy", "--strip-debug", "--redefine-sym"]);
    strip.arg(OsStr::from_bytes(&rename)).arg("test").arg(&binary).succeed();
    let both =
        ["run", "--wipe", "-o", "run.drip", "sh", "-c", r#"./test more "$1"; "$0" one "$1"; :"#];
    scratch.dripline(&both).arg(&binary).arg(name).succeed();
    scratch
}
