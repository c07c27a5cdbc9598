//! Java frames are those that the JVM's own stack traces have, however the code and the JVM run.

use crate::json::{Process, Site};
use crate::runtimes::Jdk;
use crate::support::{Run, Scratch, line, text};

/// Compiled code is in place when the loop that made it hot goes on.
const FLAGS: [&str; 4] = ["-Xbatch", "-Xmx64m", "-cp", "."];

fn built(jdk: &Jdk) -> Scratch {
    let scratch = Scratch::new();
    jdk.compile(&scratch, "Frames.java", &["-nowarn"]);
    let [all, linux] = jdk.include_flags();
    scratch.build_library("frames.c", "libframes.so", &[&all, &linux]);
    scratch
}

fn java_frames(site: &Site) -> Vec<String> {
    let java = site.frames.iter().skip_while(|frame| frame.language == "native");
    java.map(|frame| format!("{}:{}", frame.function, frame.line.unwrap_or(0))).collect()
}

/// The site that has the one block of this size among its samples.
#[track_caller]
fn site_of(process: &Process, bytes: u64) -> &Site {
    let has_it = |site: &&Site| site.samples.iter().any(|sample| sample.bytes == bytes);
    process.sites.iter().find(has_it).unwrap_or_else(|| panic!("no block has {bytes} bytes"))
}

/// Compares each stack that `Frames` printed with the report's.
#[track_caller]
fn assert_frames(process: &Process, printed: &[u8]) {
    let printed = text(printed);
    assert_eq!(printed.matches("unloaded\n").count(), 6);
    let stacks = Vec::from_iter(printed.lines().filter_map(|line| line.split_once(' ')));
    assert_eq!(stacks.len(), 62);
    for (bytes, expected) in stacks {
        let site = site_of(process, bytes.parse().unwrap());
        site.frames[0].assert_at("frames.c", "leak");
        assert_eq!((site.owner.as_str(), &site.frames[1].language[..]), ("java", "java"));
        assert_eq!(java_frames(site).join(" "), expected, "{:?}", process.command);
    }
    // A direct buffer is rounded up to words by some versions, and has a byte to spare in others.
    for (sizes, mark) in [(60001..60009, "direct"), (61000..61001, "unsafe")] {
        let site = process.sites.iter().find(|site| sizes.contains(&site.bytes)).unwrap();
        let own = site.frames.iter().find(|frame| frame.function == "Frames.all").unwrap();
        assert_eq!(
            (own.file.as_deref(), own.line),
            (Some("Frames.java"), Some(line("Frames.java", mark)))
        );
    }
}

#[test]
fn interpreted_compiled_inlined_and_unloaded_frames_are_the_jvms_own_on_each_jdk() {
    for jdk in Jdk::all() {
        let (scratch, java) = (built(&jdk), jdk.tool("java"));
        let command = [&[java.as_str()][..], &FLAGS, &["Frames"]].concat();
        let alone = scratch.command(&command).succeed();
        // Under a script, and with the report elsewhere, so that all of the output is the JVM's.
        let script = ["--samples", "20", "--", "sh", "-c", "\"$@\" 2>errors", "sh"];
        let tracked = scratch.run_jvm(&[&script[..], &command].concat()).succeed();
        assert_eq!(text(&tracked.stdout), text(&alone.stdout));
        let unnamed = |errors: &[u8]| text(errors).lines().count();
        assert_eq!(
            unnamed(&std::fs::read(scratch.path("errors")).unwrap()),
            unnamed(&alone.stderr)
        );
        assert_frames(scratch.report().assert_complete().of("java")[0], &tracked.stdout);
    }
}

#[test]
fn an_embedded_jvm_has_them_under_a_bare_preload() {
    let jdk = Jdk::usual();
    let scratch = built(&jdk);
    let folders = ["lib/server", "jre/lib/amd64/server"].map(|folder| jdk.home.join(folder));
    let server = folders.iter().find(|folder| folder.exists()).unwrap().display();
    let ([all, linux], link) = (jdk.include_flags(), format!("-Wl,-rpath,{server},-L{server}"));
    scratch.build("frames.c", "test", &["-DEMBEDDED", &all, &linux, &link, "-ljvm"]);
    let printed = scratch.bare("env $BARE ./test").succeed().stdout;
    let json = ["report", "spool", "--format", "json", "--samples", "20", "--no-runtime-sites"];
    let report = crate::json::Report::parse(&scratch.dripline(&json).succeed().stdout);
    assert_frames(report.process(), &printed);
    let outside = site_of(report.process(), 77777);
    assert_eq!((outside.owner.as_str(), outside.functions()[0]), ("native", "main"));
}

#[test]
fn foreign_calls_upcalls_and_virtual_threads_have_them() {
    let jdks = Vec::from_iter(Jdk::all().into_iter().filter(|jdk| jdk.version >= 21));
    if jdks.is_empty() {
        crate::support::can_run("JDK 21 or 25", "false");
    }
    for jdk in jdks {
        let (scratch, version) = (Scratch::new(), jdk.version.to_string());
        jdk.compile(&scratch, "Foreign.java", &["--enable-preview", "--source", &version]);
        let java = [&jdk.tool("java"), "--enable-preview", "--enable-native-access=ALL-UNNAMED"];
        let report = scratch.track(&[&["--"][..], &java, &FLAGS, &["Foreign"]].concat());
        let left = |marks: &[&str]| {
            let lines = Vec::from_iter(marks.iter().map(|mark| Some(line("Foreign.java", mark))));
            let is_there = move |site: &&Site| {
                let own =
                    site.frames.iter().filter(|it| it.file.as_deref() == Some("Foreign.java"));
                own.map(|frame| frame.line).eq(lines.iter().copied())
            };
            Vec::from_iter(report.process().sites.iter().filter(is_there))
        };
        for (marks, bytes) in [(&["plain"][..], 1), (&["critical"], 2), (&["back", "up"], 3)] {
            let calls = left(marks).into_iter().filter(|site| site.frames[0].language == "java");
            let sums = calls.fold((0, 0), |sums, site| (sums.0 + site.blocks, sums.1 + site.bytes));
            assert_eq!(sums, (20_000, 20_000 * bytes), "{marks:?} on {version}");
        }
        for (mark, bytes) in [("arena", 51_000), ("virtual", 52_000)] {
            assert!(left(&[mark]).iter().any(|site| site.bytes == bytes), "{mark} on {version}");
        }
    }
}
