//! Frames get their true names from wherever the symbols are, or none.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::json::Report;
use crate::support::{Run, Scratch, built, program, text};

#[track_caller]
fn assert_cxx_names(report: &Report) {
    let frames = &report.process().site_of_size(1001).frames;
    let expected = [
        ("shop::make_label(int)", "inlined"),
        ("shop::Cart::add(int)", "method"),
        ("shop::stock<double>(shop::Cart&)", "template"),
        ("open_shop(long)", "static"),
        ("main", "main"),
    ];
    for (index, (name, mark)) in expected.into_iter().enumerate() {
        assert_eq!(
            (frames[index].function.as_str(), frames[index].inlined),
            (name, mark == "inlined")
        );
        frames[index].assert_at("names.cc", mark);
    }
}

/// `./test` without symbols, and those in `test.debug`. Returns its build id.
fn split(scratch: &Scratch) -> String {
    scratch.shell("objcopy --only-keep-debug --compress-debug-sections test test.debug; objcopy --strip-all test").succeed();
    let notes = text(&scratch.command(&["readelf", "-n", "test"]).succeed().stdout);
    notes
        .split("Build ID: ")
        .nth(1)
        .unwrap_or_default()
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .into()
}

#[test]
fn cxx_frames_are_demangled_with_lines_and_inlined_calls() {
    let builds: [&[&str]; 5] =
        [&[], &["-gdwarf-4"], &["-gz"], &["-fno-pie", "-no-pie"], &["-gsplit-dwarf"]];
    for flags in builds {
        let scratch = Scratch::new();
        scratch.build("names.cc", "test", flags);
        assert_cxx_names(&scratch.track(&["./test"]));
    }
}

#[test]
fn rust_frames_are_demangled_in_both_schemes() {
    let scratch = Scratch::new();
    for (flag, add) in [
        ("-Copt-level=2", "names::shop::Cart::add"),
        ("-Csymbol-mangling-version=v0", "<names::shop::Cart>::add"),
    ] {
        scratch.command(&["rustc", "-g", flag, &program("names.rs"), "-o", "test"]).succeed();
        let report = scratch.track(&["--check-stacks", "./test"]);
        report.assert_stacks_agree();
        let frames = &report.process().site_of_size(1002).frames;
        let bare = |name: &str| name.replace(['<', '>'], "");
        let method = frames.iter().position(|frame| bare(&frame.function) == bare(add)).unwrap();
        frames[method].assert_at("names.rs", "method");
        frames[method + 1].assert_at("names.rs", "main");
        assert_eq!(frames[method + 1].function, "names::main");
    }
}

#[test]
fn a_debug_file_is_found_by_its_link_and_refused_if_it_is_another_builds() {
    for id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let scratch = Scratch::new();
        scratch.build("names.cc", "test", &[id]);
        split(&scratch);
        scratch
            .shell(
                "objcopy --add-gnu-debuglink=test.debug test; mkdir .debug; mv test.debug .debug",
            )
            .succeed();
        assert_cxx_names(&scratch.track(&["./test"]));

        scratch.build("names.cc", ".debug/test.debug", &[id, "-O1"]);
        let report = scratch.track(&["./test"]);
        assert!(report.process().site_of_size(1001).frames[0].function.starts_with("test+0x"));
    }
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    let scratch = built("names.cc");
    let id = split(&scratch);
    let folder = scratch.path(&format!("symbols/.build-id/{}", &id[..2]));
    fs::create_dir_all(&folder).unwrap();
    fs::rename(scratch.path("test.debug"), folder.join(format!("{}.debug", &id[2..]))).unwrap();
    assert_cxx_names(&scratch.track(&["--debug-dir", "symbols", "./test"]));
}

/// A debuginfod server on loopback that answers with `status` and `content` for one build id.
fn serve(id: String, status: u32, content: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let request = Vec::from_iter(
                BufReader::new(&client)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty()),
            );
            let is_known = request[0].starts_with(&format!("GET /buildid/{id}/debuginfo "));
            let (status, body) = if is_known { (status, &content[..]) } else { (404, &[][..]) };
            write!(
                client,
                "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            )
            .unwrap();
            client.write_all(body).unwrap();
        }
    });
    url
}

#[test]
fn a_debug_file_comes_from_debuginfod_and_then_from_its_cache() {
    let scratch = built("names.cc");
    let id = split(&scratch);
    let run = |urls: &str| {
        text(
            &scratch
                .run(&["./test"])
                .env("DEBUGINFOD_URLS", urls)
                .env("NO_PROXY", "*")
                .succeed()
                .stderr,
        )
    };
    let broken = serve(id.clone(), 500, vec![]);
    assert!(run(&broken).contains("a server of DEBUGINFOD_URLS failed"));
    let wrong = serve(id.clone(), 200, fs::read("/proc/self/exe").unwrap());
    assert!(run(&wrong).contains("> test+0x"));

    let right = serve(id, 200, fs::read(scratch.path("test.debug")).unwrap());
    run(&format!("{broken} {wrong} {right}"));
    assert_cxx_names(&scratch.report());
    run(&broken);
    assert_cxx_names(&scratch.report());
}

#[test]
fn a_frame_without_a_symbol_is_an_offset_never_its_neighbours_name() {
    let scratch = built("loader.c");
    scratch.build_library("neighbour.c", "full.so", &["-fno-toplevel-reorder"]);
    scratch.command(&["objcopy", "--strip-all", "full.so", "bare.so"]).succeed();
    let message = text(&scratch.run(&["./test", "./bare.so"]).succeed().stderr);
    assert_eq!(message.matches("DEBUGINFOD_URLS").count(), 1, "{message}");

    let report = scratch.report();
    let frames = &report.process().site_of_size(1003).frames;
    let offset = frames[0].offset.as_ref().unwrap();
    assert_eq!(
        (&frames[0].function, frames[1].function.as_str()),
        (&format!("bare.so+{offset}"), "run")
    );
    let oracle = text(&scratch.command(&["addr2line", "-fe", "full.so", offset]).succeed().stdout);
    let line = crate::support::line("neighbour.c", "guilty");
    assert!(
        oracle.starts_with("guilty\n") && oracle.contains(&format!("neighbour.c:{line}")),
        "{oracle}"
    );
}

#[test]
fn a_program_overwritten_after_it_ran_gets_no_names_from_its_successor() {
    for id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let scratch = Scratch::new();
        scratch.build("names.cc", "test", &[id]);
        scratch.build("family.c", "other", &[id]);
        let report = scratch.track(&["sh", "-c", "./test; sleep 1; cat other >test"]);
        let process =
            report.processes.iter().find(|process| process.command == ["./test"]).unwrap();
        assert!(process.site_of_size(1001).frames[0].function.starts_with("test+0x"));
    }
}

#[test]
fn a_sites_id_survives_a_rebuild_with_edits_around_it() {
    let scratch = Scratch::new();
    let ids = |output: &str, flags: &[&str]| {
        scratch.build("edited.c", output, flags);
        let report = scratch.track(&[output]);
        [1101, 1102, 1103].map(|bytes| report.process().site_of_size(bytes).id.clone())
    };
    let first = ids("./first", &[]);
    assert_eq!(ids("./edited", &["-DEDITED"]), first);
    assert_eq!(ids("./plain", &["-O0", "-fno-pie", "-no-pie"]), first);
    assert_eq!(ids("./without_plt", &["-fno-plt", "-O0"]), first);
}

#[test]
fn a_program_that_the_loader_runs_as_its_argument_has_its_own_names() {
    assert_cxx_names(&built("names.cc").track(&["/lib64/ld-linux-x86-64.so.2", "./test"]));
}
