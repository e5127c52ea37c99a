//! Small data sets, their archives and catalogues, and a folder to run the command in.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use data_fetch::{Catalogue, Store};
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub type Files = Vec<(String, Vec<u8>)>;

pub fn gzip(data: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// Paths go into the headers as they are, even those that the tar crate would refuse.
pub fn tar(files: &Files) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, data) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(data.len() as u64);
        header.set_cksum();
        builder.append(&header, &data[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn zip(files: &Files) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, data) in files {
        writer
            .start_file(path, zip::write::SimpleFileOptions::default())
            .unwrap();
        writer.write_all(data).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn pin(file: &str, data: &[u8]) -> String {
    format!(
        "file = '{file}'\nbytes = {}\nsha256 = '{}'\n",
        data.len(),
        hex::encode(Sha256::digest(data))
    )
}

/// A catalogue's text for a data set of the classes a, b and c, with two images in each part.
pub fn set(name: &str, format: &str, shape: [usize; 3], mirrors: &[&str]) -> String {
    format!(
        "[[set]]\nname = '{name}'\nformat = '{format}'\nshape = {shape:?}\nmirrors = {mirrors:?}\n\
         train = 2\ntest = 2\nclasses = ['a', 'b', 'c']\n"
    )
}

pub fn archive(file: &str, data: &[u8]) -> String {
    format!("[[set.archive]]\n{}", pin(file, data))
}

pub fn member(file: &str, data: &[u8], fields: &str) -> String {
    format!("[[set.archive.member]]\n{}{fields}\n", pin(file, data))
}

pub const TRAIN: &str = "part = 'train'";
pub const TEST: &str = "part = 'test'";
/// The mirror of data sets that are never downloaded.
pub const NOWHERE: &[&str] = &["unused"];

/// The files of `toy`, a data set in CIFAR-10's format.
pub fn toy_files() -> Files {
    let batch = |seed: u32| {
        (0..2 * 3073)
            .map(|at| if at % 3073 == 0 { 1 } else { (at * seed) as u8 })
            .collect()
    };
    vec![
        ("toy/train.bin".into(), batch(3)),
        ("toy/test.bin".into(), batch(5)),
    ]
}

/// The published `toy.tar.gz`. It starts with a file that is no member, and is stored uncompressed.
pub fn toy_archive() -> Vec<u8> {
    gzip(
        &tar(&[
            vec![("toy/unlabeled.bin".into(), vec![9; 5000])],
            toy_files(),
        ]
        .concat()),
        0,
    )
}

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new(catalogue: &str) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.write("catalogue.toml", catalogue.as_bytes());
        sandbox
    }

    pub fn toy(mirrors: &[&str]) -> Self {
        let files = toy_files();
        let parts = [
            set("toy", "cifar10", [32, 32, 3], mirrors),
            archive("toy.tar.gz", &toy_archive()),
            member("train.bin", &files[0].1, TRAIN),
            member("test.bin", &files[1].1, TEST),
        ];
        Self::new(&parts.concat())
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, data: &[u8]) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, data).unwrap();
    }

    /// Every file in `folder`, at any depth, but for locks.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path(folder))
            .sort_by_file_name()
            .into_iter()
            .flatten();
        entries
            .filter(|entry| !entry.file_type().is_dir() && entry.file_name() != ".lock")
            .map(|entry| entry.file_name().to_str().unwrap().into())
            .collect()
    }

    pub fn store(&self) -> Store {
        let catalogue = Catalogue::open(&self.path("catalogue.toml")).unwrap();
        Store::new(self.path("data"))
            .with_catalogue(catalogue)
            .offline(true)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_data-fetch"));
        command
            .current_dir(self.path(""))
            .env("SUBLEARN_DATA", "data")
            .env("NO_PROXY", "127.0.0.1");
        command
            .args(["--catalogue", "catalogue.toml"])
            .args(arguments);
        command
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) -> String {
        run(&mut self.command(arguments), 0)
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> String {
        run(&mut self.command(arguments), 1)
    }

    #[track_caller]
    pub fn assert_holds_toy(&self) {
        assert_eq!(self.files("data"), ["test.bin", "train.bin"]);
        for (path, data) in toy_files() {
            assert!(fs::read(self.path("data").join(path)).unwrap() == data);
        }
    }
}

/// All that a command prints. It must exit with `code`.
#[track_caller]
pub fn run(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}
