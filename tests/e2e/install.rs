//! The command works wherever it is put, and the library brings nothing into the host.

use std::fs;

use crate::support::{DRIPLINE, Run, Scratch, built, repository, text};

#[test]
fn an_installed_tree_uses_its_own_library_and_has_a_header_and_completions() {
    let scratch = built("family.c");
    scratch.command(&[repository("scripts/install")]).args([DRIPLINE, "prefix"]).succeed();
    let library = text(&scratch.command(&["prefix/bin/dripline", "lib"]).succeed().stdout);
    assert_eq!(
        library.trim(),
        scratch.path("prefix/lib/libdripline.so").canonicalize().unwrap().to_str().unwrap()
    );
    scratch
        .command(&["prefix/bin/dripline", "run", "--report", "json=report.json", "./test"])
        .succeed();
    assert_eq!(scratch.report().process().heap().live_blocks, 12);

    for language in [["cc", "-xc", "-std=c89"], ["c++", "-xc++", "-std=c++98"]] {
        scratch
            .command(&language)
            .args(["-pedantic", "-Wall", "-Werror", "-fsyntax-only", "prefix/include/dripline.h"])
            .succeed();
    }
    let complete = ". prefix/share/bash-completion/completions/dripline; COMP_WORDS=(dripline rep); COMP_CWORD=1; _dripline dripline rep dripline; echo $COMPREPLY";
    assert_eq!(text(&scratch.command(&["bash", "-c", complete]).succeed().stdout), "report\n");
    assert!(scratch.path("prefix/share/java/dripline.jar").is_file());
    assert!(scratch.path("prefix/share/zsh/site-functions/_dripline").is_file());
    let import = ["python3", "-Bc", "import dripline; assert dripline.is_present()"];
    scratch.run(&import).env("PYTHONPATH", "prefix/share/dripline/python").succeed();
}

#[test]
fn the_command_alone_works_with_a_stale_library_beside_it_and_no_usable_cache() {
    let scratch = built("family.c");
    scratch.shell("mkdir bin tmp; cp $0 bin; echo stale >bin/libdripline.so").succeed();
    let mut run =
        scratch.command(&["bin/dripline", "run", "--report", "json=report.json", "./test"]);
    run.env("XDG_CACHE_HOME", scratch.path("a space")).env("TMPDIR", scratch.path("tmp")).succeed();
    assert_eq!(scratch.report().process().heap().live_blocks, 12);
    assert_eq!(fs::read_dir(scratch.path("tmp")).unwrap().count(), 1);
}

#[test]
fn the_library_needs_only_glibc_2_17_and_exports_only_its_hooks_and_its_api() {
    let scratch = Scratch::new();
    scratch.dripline(&["lib", "--output", "libdripline.so"]).succeed();
    scratch.command(&[repository("scripts/check-library")]).arg("libdripline.so").succeed();
}

#[test]
fn the_check_of_the_library_names_each_thing_that_is_wrong() {
    let scratch = Scratch::new();
    let files = [
        ("new.c", "void recent(void) {} void dlsym(void) {}"),
        ("new.map", "GLIBC_2.2.5 { dlsym; }; GLIBC_2.18 { recent; };"),
        (
            "bad.c",
            "void recent(void), dlsym(void), nowhere(void);
             void stray(void) { recent(); dlsym(); nowhere(); }",
        ),
    ];
    files.iter().for_each(|(name, content)| fs::write(scratch.path(name), content).unwrap());
    let build = "cc -shared -fPIC -nostdlib new.c -o libnew.so -Wl,--version-script,new.map &&
                 cc -shared -fPIC -nostdlib bad.c -o bad.so -L. -lnew -Wl,-z,origin";
    scratch.shell(build).succeed();

    // Not every linker can pack relocations, so the tag of `DT_SYMENT` becomes `DT_RELR`.
    let mut library = fs::read(scratch.path("bad.so")).unwrap();
    let entry = [11u64, 24].map(u64::to_le_bytes).concat();
    let tag = library.windows(entry.len()).position(|bytes| bytes == entry).unwrap();
    library[tag] = 0x24;
    fs::write(scratch.path("bad.so"), library).unwrap();

    let check = |file| scratch.command(&[repository("scripts/check-library")]).arg(file).finish();
    let output = check("bad.so");
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{message}");
    for problem in [
        "needs libnew.so",
        "has the flag ORIGIN",
        "(0x0000000000000024), which is not known to be safe",
        "imports recent@GLIBC_2.18, which glibc 2.17 lacks",
        "imports dlsym@GLIBC_2.2.5 from libnew.so",
        "imports nowhere with no version",
        "exports stray,",
        "does not export malloc,",
    ] {
        assert!(message.contains(problem), "{problem:?} is not in:\n{message}");
    }
    assert!(!check("bad.c").status.success());
}
