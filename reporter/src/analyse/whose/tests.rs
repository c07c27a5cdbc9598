use super::*;
use crate::analyse::{Label, Line, brief};
use crate::capture::Module;

/// The short form of a stack, with `>` before the user's frames. A frame is `function@module`,
/// `function@file.py` or a Java method, and `!` after it says that it has no line.
fn shorten(stack: &str) -> String {
    let words = Vec::from_iter(stack.split_whitespace().map(|word| {
        let plain = word.trim_end_matches('!');
        let (name, place) = plain.split_once('@').unwrap_or((plain, ""));
        (name, Module { path: place.into(), build_id: None, problem: None }, plain == word)
    }));
    let mut frames = Vec::from_iter(words.iter().map(|(name, module, has_line)| {
        let (language, code) = match module.path.as_str() {
            "" => (Language::Java, None),
            path if path.contains(".so") => (Language::Native, Some((module, 0))),
            _ => (Language::Python, None),
        };
        Frame {
            label: Label::Function(name),
            language,
            file: has_line.then_some(module.path.as_str()),
            line: has_line.then_some(1),
            code,
            ..Frame::UNKNOWN
        }
    }));
    judge(&mut frames);
    let word = |line| match line {
        Line::Frame(frame, _) if frame.is_own() => format!(">{}", frame.label),
        Line::Frame(frame, _) => frame.label.to_string(),
        Line::Gap(count) => format!("({count})"),
    };
    Vec::from_iter(brief(&frames).into_iter().map(word)).join(" ")
}

#[test]
fn the_users_java_line_stands_out_between_a_library_and_a_framework() {
    let stack = "arena@/tmp/librocksdbjni1234567890123456.so iter@/tmp/librocksdbjni1234567890123456.so
        org.rocksdb.DB.iterator! org.rocksdb.DB.newIterator com.shop.Cart.scan com.shop.CartTest.scans
        java.lang.reflect.Method.invoke org.junit.Runner.run org.apache.maven.Booter.main";
    assert_eq!(
        shorten(stack),
        "arena (2) org.rocksdb.DB.newIterator >com.shop.Cart.scan >com.shop.CartTest.scans"
    );
}

#[test]
fn a_library_that_is_not_known_is_told_by_its_native_method_or_by_the_main_class() {
    let bound = "f@/opt/libx.so! org.x.Lib.make! org.x.Lib.open Job.run java.lang.Thread.run";
    assert_eq!(shorten(bound), "f org.x.Lib.make org.x.Lib.open >Job.run");
    let plain = "java.util.zip.Inflater.init! org.x.Zip.open io.shop.Cart.add com.shop.App.main";
    assert_eq!(
        shorten(plain),
        "java.util.zip.Inflater.init org.x.Zip.open >io.shop.Cart.add >com.shop.App.main"
    );
}

#[test]
fn where_it_is_not_clear_each_maker_keeps_its_innermost_line_and_the_caller() {
    let library = String::from_iter((0..9).map(|at| format!("org.x.Zip.f{at} ")));
    let stack = format!("java.util.zip.Inflater.init! {library} Job.c Job.b Job.a");
    assert!(
        shorten(&stack).ends_with(">org.x.Zip.f4 (4) >Job.c >Job.b (1)"),
        "{}",
        shorten(&stack)
    );
}

#[test]
fn a_known_library_is_the_program_only_if_it_was_run_as_one() {
    let inner = "f@/opt/libx.so! g@/opt/libx.so! h@/opt/libx.so! io.netty.Pool.take";
    assert_eq!(shorten(inner), "f g h io.netty.Pool.take");
    assert_eq!(
        shorten(&format!("{inner} io.netty.Echo.main")),
        "f g h >io.netty.Pool.take >io.netty.Echo.main"
    );
}

#[test]
fn the_users_native_code_does_not_crowd_out_the_java_line() {
    let native = String::from_iter((0..12).map(|at| format!("c{at}@/srv/libmine.so ")));
    assert_eq!(
        shorten(&format!("{native} App.make! App.work App.main")),
        ">c0 >c1 >c2 (9) App.make >App.work >App.main"
    );
}

#[test]
fn python_frames_are_the_users_outside_the_standard_library_and_the_installed_packages() {
    let (lib, vm) = ("/v/lib/python3.12", "/v/lib/libpython3.12.so");
    let inner = format!(
        "alloc@{lib}/site-packages/numpy/core.so! fill@{lib}/site-packages/numpy/core.so! call@{vm}
         ones@{lib}/site-packages/numpy/numeric.py"
    );
    let script = format!("{inner} load@/srv/a.py slot@{vm} go@/srv/a.py run@{lib}/threading.py");
    assert_eq!(shorten(&script), "alloc (2) ones >load (1) >go");
    let installed = format!(
        "{inner} load@{lib}/site-packages/shop/a.py invoke@{lib}/site-packages/click/core.py
         <module>@/v/bin/shop"
    );
    assert_eq!(shorten(&installed), "alloc (2) ones >load");
}

#[test]
fn only_the_random_part_of_a_name_gives_way() {
    let cases = [
        ("librocksdbjni8817263544120398471.so", "librocksdbjni*.so"),
        ("jna17263544120398471234.tmp", "jna*.tmp"),
        ("jna123.tmp", "jna*.tmp"),
        ("libzstd-jni-1.5.6-68817263544120398471.so", "libzstd-jni-1.5.6-*.so"),
        ("librocksdbjni-linux64.so", "librocksdbjni-linux64.so"),
        (
            "snappy-1.1-0b8d6f3e-1c2a-4d5e-9f70-a1b2c3d4e5f6-libsnappy.so",
            "snappy-1.1-*-libsnappy.so",
        ),
        ("libshop-20260101120000.so", "libshop-20260101120000.so"),
        ("cart-1234567890123456", "cart-1234567890123456"),
    ];
    for (name, expected) in cases {
        assert_eq!(steady_name(name), expected);
    }
}

#[test]
fn only_the_numbers_that_a_compiler_or_the_jvm_gives_to_a_method_give_way() {
    let cases = [
        ("a.Cart.lambda$add$12", "a.Cart.lambda$add$*"),
        ("a.Cart$2.run", "a.Cart$*.run"),
        ("a.Cart$$Lambda$14/0x00007f12.run", "a.Cart$$Lambda$*/*.run"),
        ("jdk.proxy2.$Proxy17.call", "jdk.proxy*.$Proxy*.call"),
        ("a.Cart$$EnhancerByCGLIB$$9f3a01bc.add", "a.Cart$$EnhancerByCGLIB$$*.add"),
        ("a.s3.Sha256$Face2.read0", "a.s3.Sha256$Face2.read0"),
    ];
    for (name, expected) in cases {
        assert_eq!(steady_function(Language::Java, name), expected);
    }
}

#[test]
fn a_library_that_shares_its_name_with_one_of_the_jdk_stays_the_users() {
    assert!(is_of_runtime("/opt/jdk-21/lib/libnet.so") && is_of_runtime("/v/bin/python3.13t"));
    assert!(!is_of_runtime("/srv/shop/libnet.so") && !is_of_runtime("/srv/python_host"));
}
