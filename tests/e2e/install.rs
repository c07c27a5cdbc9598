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
    assert!(scratch.path("prefix/share/zsh/site-functions/_dripline").is_file());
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
fn the_library_needs_only_glibc_and_exports_only_its_hooks_and_its_api() {
    let scratch = Scratch::new();
    let list = |line| text(&scratch.shell(line).succeed().stdout);
    let needed = list("readelf -d $($0 lib) | grep NEEDED");
    let is_glibc = |line: &str| {
        ["libc.", "libdl.", "libpthread.", "ld-linux"].iter().any(|name| line.contains(name))
    };
    assert!(needed.lines().all(is_glibc), "{needed}");

    let exported = list("nm -D --defined-only --format=just-symbols $($0 lib)");
    let (operators, others): (Vec<_>, Vec<_>) =
        exported.lines().partition(|name| name.starts_with("_Zn") || name.starts_with("_Zd"));
    assert_eq!(operators.len(), 20);
    let is_hook = |name: &&str| {
        ["alloc", "free", "memalign", "dripline_"].iter().any(|part| name.contains(part))
    };
    assert!(
        others.iter().all(|name| *name == "_Fork" || (is_hook(name) && !name.starts_with('_'))),
        "{others:?}"
    );
}
