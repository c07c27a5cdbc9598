use proptest::prelude::*;

use super::*;
use crate::analyse::Label;
use crate::capture::Module;

struct Modules([Module; 4]);

impl Modules {
    fn new() -> Self {
        let paths =
            ["/srv/app/app", "/lib/libc.so.6", "/lib64/ld-linux-x86-64.so.2", "/lib/libz.so.1"];
        Self(paths.map(|path| Module { path: path.into(), build_id: None, problem: None }))
    }

    /// Frames like `libc/strdup`. `?` has no name, `+` marks an inlined one, `>` names its callee,
    /// and a frame of the program is at `src/app.c:7`.
    fn stack<'a>(&'a self, text: &'a str) -> Vec<Frame<'a>> {
        let frame = |word: &'a str| {
            let (word, callee) = word.split_once('>').map_or((word, None), |it| (it.0, Some(it.1)));
            let (module, name) = word.split_once('/').unwrap_or(("app", word));
            let index = ["app", "libc", "ld", "libz"].iter().position(|&it| it == module).unwrap();
            let has_line = index == 0 && name != "?";
            Frame {
                label: match name.trim_start_matches('+') {
                    "?" => Label::Offset(module, 16),
                    name => Label::Function(name),
                },
                language: wire::Language::Native,
                judged_own: None,
                symbol: None,
                file: has_line.then_some("src/app.c"),
                line: has_line.then_some(7),
                code: Some((&self.0[index], 16)),
                is_inlined: name.starts_with('+'),
                callee,
            }
        };
        text.split_whitespace().map(frame).collect()
    }
}

fn parse(text: &str) -> Result<Suppressions> {
    Suppressions::of_text("rules".as_ref(), text)
}

fn entry(lines: &str) -> String {
    format!("{{\nname\nMemcheck:Leak\n{}\n}}\n", lines.replace(" | ", "\n"))
}

fn suppresses(text: &str, stack: &str) -> bool {
    !parse(text).unwrap().matching(&Modules::new().stack(stack), Kind::Definite).is_empty()
}

#[test]
fn an_entry_matches_the_start_of_a_stack() {
    let stack = "+grow>malloc push libz/deflate main libc/? libc/__libc_start_main _start";
    let cases = [
        ("fun:malloc | fun:grow | fun:push", true),
        ("fun:malloc | fun:push", false),
        ("fun:grow", false),
        ("fun:calloc | fun:grow", false),
        ("fun:_Znwm | ... | fun:main", false),
        ("fun:*alloc | fun:UnknownInlinedFun | fun:push.part.0 | fun:def?ate", true),
        ("obj:*/vgpreload_memcheck-x86-linux.so | obj:/srv/*", true),
        ("src:vg_replace_malloc.c:381 | src:app.c:7 | src:app.*", true),
        ("fun:malloc | src:app.c:8", false),
        ("... | fun:push | obj:/usr/lib/libz.so.1.2.13 | fun:main | fun:(below main)", true),
        ("... | fun:push | ... | ... | fun:deflate | ...", true),
        ("... | fun:main | ... | fun:push", false),
        ("... | fun:pus", false),
        ("... | fun:_start | obj:* | obj:*", true),
        ("... | fun:_start | fun:main", false),
        ("match-leak-kinds: possible, reachable | ... | fun:main", false),
        ("match-leak-kinds:indirect,definite | ... | fun:main", true),
        ("match-leak-kinds: none | fun:*", false),
        ("match-leak-kinds: all | fun:*", true),
    ];
    for (lines, expected) in cases {
        assert_eq!(suppresses(&entry(lines), stack), expected, "{lines}");
    }
}

#[test]
fn an_unknown_allocation_function_passes_for_any_but_is_never_enough() {
    for (rule, by_malloc, by_unknown) in [
        (entry("fun:malloc | fun:load"), true, true),
        (entry("fun:calloc | fun:load"), false, true),
        (entry("fun:malloc"), true, false),
        (entry("fun:realloc | ... | obj:*"), false, false),
        (entry("obj:*vgpreload*"), true, true),
        ("leak:malloc".into(), true, false),
        ("leak:operator new".into(), false, false),
    ] {
        let found = (suppresses(&rule, "load>malloc main"), suppresses(&rule, "load main"));
        assert_eq!(found, (by_malloc, by_unknown), "{rule}");
    }
}

#[test]
fn glibcs_frames_match_with_its_debug_symbols_on_one_side_only() {
    let (named, unnamed) = ("libc/__fopen_internal>malloc load>fopen", "libc/?>malloc load>fopen");
    for (lines, stack, expected) in [
        ("fun:malloc | fun:__fopen_internal | fun:load", unnamed, true),
        ("fun:malloc | fun:__fopen_internal | fun:fopen@@GLIBC_2.2.5 | fun:load", named, true),
        ("fun:malloc | fun:__fopen_internal | fun:fopen@@GLIBC_2.2.5 | fun:load", unnamed, true),
        ("fun:malloc | obj:*/libc.so.6 | fun:load", "libc/+inner libc/outer load", true),
        ("fun:malloc | fun:__GI___strdup | fun:load", "libc/strdup load", true),
        ("fun:malloc | fun:__fopen_internal | fun:load", "libc/strdup load", false),
        ("fun:malloc | fun:load", unnamed, false),
        ("fun:malloc | fun:helper | fun:load", unnamed, false),
        ("fun:malloc | fun:__gconv_open", unnamed, false),
        ("... | fun:_dl_init | ... | fun:load", unnamed, false),
        ("fun:malloc | fun:__strdup | fun:load", "strdup load", false),
    ] {
        assert_eq!(suppresses(&entry(lines), stack), expected, "{lines} on {stack}");
    }
}

#[test]
fn hostile_patterns_do_not_multiply_the_work() {
    let (name, stars) = ("a".repeat(2000), "*a".repeat(200));
    assert!(!suppresses(&entry(&format!("... | fun:{stars}*b*a")), &name));
    assert!(!suppresses(&format!("leak:{stars}*b*a"), &name));
    let lines = format!("{}fun:last | fun:again", "... | fun:again | ".repeat(200));
    assert!(!suppresses(&entry(&lines), &("again ".repeat(2000) + "last")));
}

#[test]
fn all_rules_that_match_are_found_among_many_in_their_order() {
    let rule = |number| match number % 2 {
        0 => format!("leak:^f{number}$\n"),
        _ => entry(&format!("fun:malloc | ... | fun:f{number} | ... | fun:main")),
    };
    let rules = parse(&String::from_iter((0..1000).map(rule))).unwrap();
    let modules = Modules::new();
    for _ in 0..2 {
        let found = rules.matching(&modules.stack("f998>malloc f77 f10 main f3"), Kind::Possible);
        assert_eq!(found, [10, 77, 998]);
    }
}

#[test]
fn what_is_not_for_leaks_is_passed_over() {
    let text = "race:load\n# note\nvptr_check:Shape\n  leak:load  \r\n\
        {\nother\nMemcheck:Param\nwrite(buf)\nfun:write\n}\n{\nother\ndrd:CondErr\nfun:x\n}\n\
        {\nours\nAddrcheck,Memcheck:Leak\n\n# note\nfun:malloc\n}";
    let rules = parse(text).unwrap();
    let found = Vec::from_iter(rules.rules().iter().map(|rule| (&*rule.name, rule.source.clone())));
    let at = |line| Source::File("rules".into(), line);
    assert_eq!(found, [("leak:load", at(4)), ("ours", at(16))]);
}

#[test]
fn a_comment_after_a_line_and_a_space_after_its_colon_mean_nothing() {
    let commented = "{ # a\nbug #12\nMemcheck: Leak # b\nmatch-leak-kinds: all # c\n\
        fun:malloc # d\n... # e\nfun: lose\t#f\nsrc:app.c:7 # g\n} # h";
    for text in ["leak:lose # why", "leak: ^lose$", "leak:\tlose\t#why # not", commented] {
        assert!(suppresses(text, "lose>malloc main"), "{text}");
        assert!(!suppresses(text, "keep>malloc main"), "{text}");
    }
    assert_eq!(parse(commented).unwrap().rules()[0].name, "bug #12");
    let lambda = "leak:{lambda()#1} # why";
    assert!(suppresses(lambda, "f::{lambda()#1}") && !suppresses(lambda, "f::{lambda()#2}"));
    assert!(parse("leak: # why").is_err());
}

#[test]
fn a_log_gives_its_entries_whatever_the_program_printed() {
    let log = format!(
        "==00:00:00:01.250 12== Memcheck\n{{\n\"a\":1,\n\"b\":2\n}}\nleak:not a rule\n{{\n\
         no newline{}--12-- more\n}}\n",
        entry("fun:malloc | ==13== another process | fun:load")
    );
    assert_eq!(parse(&log).unwrap().rules().len(), 1);
    assert!(suppresses(&log, "load") && !suppresses(&log, "save"));
}

#[test]
fn a_malformed_line_is_named_with_the_nearest_spelling() {
    for (text, expected) in [
        ("\nlek:load".into(), "rules:2: unknown type `lek`; did you mean `leak`?"),
        ("leak:".into(), "rules:1: `leak:` has no pattern"),
        ("shop::load".into(), "rules:1: expected `leak:PATTERN`"),
        ("fun:load".into(), "rules:1: `fun:load` is outside an entry"),
        ("{ name\n".into(), "rules:1: `{` must stand alone"),
        ("{\nMemcheck:Leak\nfun:malloc\n}".into(), "rules:2: the entry has no name"),
        ("{\nname\nfun:malloc\n}".into(), "rules:3: expected a line such as `Memcheck:Leak`"),
        (
            "{\nname\nMemcheck:Leek\nfun:f\n}".into(),
            "rules:3: unknown kind of error `Leek`; did you mean `Leak`?",
        ),
        ("{\nname\nmemcheck:Leak\nfun:f\n}".into(), "did you mean `Memcheck`?"),
        (
            format!("{{\nname\nMemcheck:Cond\nfun:f\n{}", entry("fun:f")),
            "rules:1: this entry has no `}`",
        ),
        (entry("fnu:load"), "rules:4: unknown key `fnu`; did you mean `fun`?"),
        (format!("==1== log\n{}", entry("fnu:load")), "rules:5: unknown key `fnu`"),
        (entry("match-leak-kind: all | fun:f"), "did you mean `match-leak-kinds`?"),
        (entry("match-leak-kinds: definitly | fun:f"), "did you mean `definite`?"),
        (
            entry("fun:f | match-leak-kinds: all"),
            "rules:5: `match-leak-kinds:` must come right after",
        ),
        (entry("src:a.c:x"), "rules:4: `x` is no line number"),
        (entry("..."), "rules:1: this entry needs a line"),
        (entry(&"fun:f | ".repeat(600)), "more than 500 frames"),
        (format!("leak:{}", "a".repeat(100_000)), "longer than 100,000 bytes"),
        (
            (0..=200_000).map(|number| format!("leak:{number}\n")).collect(),
            "rules:200001: the file has more than 200,000",
        ),
    ] {
        let message = parse(&text).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_programs_bad_line_does_not_cost_it_the_others() {
    let (rules, problems) = Suppressions::of_program("leak:load\nlaek:save\nleak:push\n");
    assert_eq!(rules.matching(&Modules::new().stack("push save"), Kind::Definite), [1]);
    assert!(problems.len() == 1 && problems[0].starts_with("line 2 of"), "{problems:?}");
}

#[test]
fn the_built_in_list_hides_no_block_of_the_users() {
    let (rules, modules) = (Suppressions::load(&[], true).unwrap(), Modules::new());
    for (stack, kind, expected) in [
        ("libc/_IO_file_doallocate libc/puts main", Kind::Reachable, true),
        ("libc/_IO_file_doallocate libc/puts main", Kind::Definite, false),
        ("libc/? libc/? main>localtime", Kind::Reachable, true),
        ("libc/? main>fopen", Kind::Reachable, false),
        ("libc/? libc/newlocale main", Kind::Reachable, true),
        ("libc/newlocale main", Kind::Reachable, false),
        ("ld/? libc/dlopen main", Kind::Reachable, true),
        ("constructor ld/? libc/dlopen main", Kind::Reachable, false),
        ("libc/? ld/? libc/dlopen main", Kind::Reachable, false),
        ("libc/strdup setlocale main", Kind::Reachable, false),
    ] {
        assert_eq!(!rules.matching(&modules.stack(stack), kind).is_empty(), expected, "{stack}");
    }
}

#[test]
fn a_ready_line_names_the_innermost_of_the_users_code() {
    for (stack, expected) in [
        ("libc/strdup libz/gzopen +load main", Some("leak:^load$")),
        ("libc/strdup ? ? libc/__libc_start_main _start", Some("leak:^/srv/app/app$")),
        ("libc/strdup libz/? libz/gzopen ld/?", Some("leak:^gzopen$")),
        ("libz/? ld/?", Some("leak:/libz.so")),
        ("", None),
    ] {
        assert_eq!(ready_line(&Modules::new().stack(stack)).as_deref(), expected);
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_stack_matches_its_ready_rules(
        words in prop::collection::vec(
            "(|libc/|ld/|libz/)\\+?(\\?|main|__libc_start_main|[a-c_.@$^*?#{}<():\u{1b}é]{1,6})\
             (|>malloc|>realloc|>valloc|>posix_memalign|>_Znam|>setenv|>a)",
            0..150,
        ),
        name in "[a{}#=1 \n]{0,6}|Memcheck:Leak",
    ) {
        let (modules, text) = (Modules::new(), words.join(" "));
        let frames = modules.stack(&text);
        for rule in ready_line(&frames).into_iter().chain([ready_entry(&name, &frames, Kind::Possible)]) {
            prop_assert_eq!(parse(&rule).unwrap().matching(&frames, Kind::Possible), [0], "{}", rule);
        }
    }
}
