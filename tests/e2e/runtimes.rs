//! The JDKs and the Pythons that tests run on: the system's, and what `scripts/runtimes` has fetched.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::support::{Run, Scratch, can_run, program, text};

/// The folders of what was fetched under a name that starts with `kind`, in order.
pub fn fetched(kind: &str) -> Vec<PathBuf> {
    let mut all = folders(&Path::new(&env::var_os("TOOLS").unwrap_or_default()).join("runtimes"));
    all.retain(|folder| folder.file_name().unwrap().to_string_lossy().starts_with(kind));
    all.retain(|folder| folder.join("fetched").exists());
    all
}

fn folders(parent: &Path) -> Vec<PathBuf> {
    let mut all =
        Vec::from_iter(fs::read_dir(parent).into_iter().flatten().map(|it| it.unwrap().path()));
    all.sort();
    all
}

#[derive(Clone, Debug)]
pub struct Jdk {
    pub version: u32,
    /// It has `bin` and `include`.
    pub home: PathBuf,
}

impl Jdk {
    fn at(javac: &Path) -> Option<Self> {
        let home = javac.canonicalize().ok()?.parent()?.parent()?.to_owned();
        let version = match fs::read_to_string(home.join("release")) {
            Ok(release) => {
                let version = release.split_once("JAVA_VERSION=\"")?.1.trim_start_matches("1.");
                version.split(['.', '"', '-']).next()?.parse().ok()?
            }
            Err(_) => home.join("jre").exists().then_some(8)?,
        };
        Some(Self { version, home })
    }

    /// That of the `javac` on the path.
    pub fn usual() -> Self {
        let path = env::var_os("PATH").unwrap();
        let found = env::split_paths(&path).find_map(|folder| Self::at(&folder.join("javac")));
        found.expect("this test needs a JDK")
    }

    /// One of each version with long-term support that is there, oldest first. CI needs two.
    pub fn all() -> Vec<Self> {
        let others = folders(Path::new("/usr/lib/jvm")).into_iter().chain(fetched("jdk-"));
        let all = others.filter_map(|folder| Self::at(&folder.join("bin/javac")));
        let mut all = BTreeMap::from_iter(all.chain([Self::usual()]).map(|it| (it.version, it)));
        all.retain(|version, _| [8, 11, 17, 21, 25].contains(version));
        if all.len() < 2 {
            can_run("a second JDK to run in full", "false");
        }
        all.into_values().collect()
    }

    pub fn tool(&self, name: &str) -> String {
        self.home.join("bin").join(name).to_str().unwrap().into()
    }

    /// Compiles a program of `tests/programs` into the scratch folder.
    pub fn compile(&self, scratch: &Scratch, source: &str, flags: &[impl AsRef<OsStr>]) {
        // These make `javac` start in half the time.
        let quick = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"];
        let mut javac = scratch.command(&[&self.tool("javac"), "-encoding", "UTF-8", "-d", "."]);
        javac.args(quick).args(flags).arg(program(source)).succeed();
    }

    /// What a C compiler needs for `jni.h`.
    pub fn include_flags(&self) -> [String; 2] {
        ["include", "include/linux"].map(|folder| format!("-I{}", self.home.join(folder).display()))
    }
}

#[derive(Clone, Debug)]
pub struct Python {
    /// Of version 3.
    pub minor: u32,
    pub has_gil: bool,
    pub command: String,
    /// What a C compiler needs for `Python.h`.
    pub include_flag: String,
    /// The path of its shared library, if it runs on one.
    pub library: Option<String>,
}

impl Python {
    /// With it, what tells its build from others.
    fn at(command: &Path) -> Option<(String, Self)> {
        let script = "import sys, sysconfig as c; v = c.get_config_var; print(sys.version_info[1], \
            sys.abiflags, sys.executable, c.get_path('include'), v('LIBDIR') + '/' + v('INSTSONAME'), \
            'libpython' in open('/proc/self/maps').read(), sep='|', end='')";
        let output = Command::new(command).args(["-Sc", script]).output().ok()?;
        let output = text(&output.stdout);
        let [minor, flags, command, include, library, is_shared] =
            Vec::from_iter(output.split('|'))[..]
        else {
            return None;
        };
        let python = Self {
            minor: minor.parse().ok()?,
            has_gil: !flags.contains('t'),
            command: command.into(),
            include_flag: format!("-isystem{include}"),
            library: (is_shared == "True").then(|| library.into()),
        };
        Some((format!("{minor:0>2}{flags} {is_shared}"), python))
    }

    /// One of each version and kind of build that is there, oldest first.
    pub fn found() -> &'static [Self] {
        static ALL: LazyLock<Vec<Python>> = LazyLock::new(|| {
            let home = PathBuf::from(env::var_os("HOME").unwrap_or_default());
            let prefixes =
                folders(&home.join(".pyenv/versions")).into_iter().chain(fetched("python-"));
            let commands = prefixes.chain(["/usr".into()]).map(|it| it.join("bin/python3"));
            let all = commands.chain(["python3".into()]).filter_map(|it| Python::at(&it));
            BTreeMap::from_iter(all).into_values().collect()
        });
        &ALL
    }

    /// Those that dripline walks. CI needs two versions.
    pub fn all() -> Vec<&'static Self> {
        let all = Vec::from_iter(Self::found().iter().filter(|it| (9..=14).contains(&it.minor)));
        if all.iter().all(|it| it.minor == all[0].minor) {
            can_run("a second version of Python to run in full", "false");
        }
        all
    }
}

/// The command of a Python that has NumPy.
pub fn python_with_numpy() -> Option<String> {
    let command = fetched("numpy").first().map_or("python3".into(), |it| it.join("bin/python3"));
    let command = command.to_str().unwrap();
    can_run("NumPy, which `make test` fetches", &format!("'{command}' -c 'import numpy'"))
        .then(|| command.into())
}

/// The folder of a tensor library that `scripts/runtimes` has fetched.
pub fn library(name: &str) -> Option<String> {
    let folder = fetched(name).first().map(|folder| folder.to_str().unwrap().to_owned());
    let probe = if folder.is_some() { "true" } else { "false" };
    can_run(&format!("{name}, which `make test` fetches with micromamba"), probe);
    folder
}
