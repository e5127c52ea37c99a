use std::fs;

use crate::fixture::*;

const IMPORT: &[&str] = &["import", "in"];

#[test]
fn the_published_archive_is_recognised_and_only_its_members_are_kept() {
    let sandbox = Sandbox::toy(NOWHERE);
    sandbox.write("in/toy (1).tar.gz", &toy_archive());
    sandbox.write("in/holiday.zip", b"never opened");
    let output = sandbox.succeeds(IMPORT);
    assert_says(&output, "has the SHA-256 of the published toy.tar.gz");
    assert_says(&output, "verified train.bin by SHA-256");
    assert!(!output.contains("holiday"));
    sandbox.assert_holds_toy();
    assert_eq!(sandbox.files("in"), ["holiday.zip", "toy (1).tar.gz"]);
}

#[test]
fn repacked_and_unpacked_copies_are_verified_by_their_members() {
    let files = toy_files();
    let copies: [Files; 6] = [
        vec![("toy.tar.gz".into(), gzip(&tar(&files), 9))],
        vec![("toy.tgz".into(), gzip(&tar(&files), 1))],
        vec![("toy.tar".into(), tar(&files))],
        vec![("deep/down/toy.zip".into(), zip(&files))],
        files
            .iter()
            .map(|(path, data)| (format!("{path}.gz"), gzip(data, 6)))
            .collect(),
        files,
    ];
    for copy in copies {
        let sandbox = Sandbox::toy(NOWHERE);
        copy.iter()
            .for_each(|(path, data)| sandbox.write(format!("in/{path}"), data));
        assert!(!sandbox.succeeds(IMPORT).contains("published"));
        sandbox.assert_holds_toy();
    }
}

#[test]
fn an_archive_given_by_path_may_have_any_name_and_a_store_may_import_itself() {
    let sandbox = Sandbox::toy(NOWHERE);
    sandbox.write("backup.zip", &zip(&toy_files()));
    sandbox.succeeds(&["import", "backup.zip"]);
    sandbox.succeeds(&["import", "data"]);
    sandbox.assert_holds_toy();
}

#[test]
fn files_of_one_name_go_to_the_data_set_whose_hash_they_have() {
    let entry = |name: &str| {
        let labels = member("labels-idx1", name.as_bytes(), TRAIN);
        set(name, "idx", [1, 1, 1], NOWHERE) + &archive("labels-idx1.gz", b"") + &labels
    };
    let sandbox = Sandbox::new(&(entry("digits") + &entry("shirts")));
    sandbox.write("in/digits/labels.idx1", b"shirts");
    sandbox.succeeds(IMPORT);
    assert_eq!(
        sandbox.succeeds(&["verify"]),
        "digits: missing\nshirts: verified\n"
    );
}

#[test]
fn wrong_files_are_named_and_replace_nothing() {
    let sandbox = Sandbox::toy(NOWHERE);
    sandbox.write("toy.tar.gz", &toy_archive());
    sandbox.succeeds(&["import", "toy.tar.gz"]);
    sandbox.write("in/a/train.bin", b"short");
    sandbox.write("in/b/train.bin", &[0; 2 * 3073]);
    sandbox.write("in/c/train.bin.gz", &gzip(&[0; 1 << 20], 1));
    sandbox.write("in/d/toy.tar.gz", b"<html>Service unavailable</html>");
    let output = sandbox.fails(IMPORT);
    for cause in [
        "too short: 5 of 6146",
        "wrong SHA-256",
        "too long",
        "cannot be read",
        "found nothing",
    ] {
        assert_says(&output, cause);
    }
    sandbox.assert_holds_toy();
    assert_says(&sandbox.fails(&["import", "absent"]), "error: absent: ");
}

#[test]
fn a_truncated_archive_gives_its_whole_members_and_fails() {
    let sandbox = Sandbox::toy(NOWHERE);
    sandbox.write("in/toy.tar.gz", &toy_archive()[..16_000]);
    assert_says(&sandbox.fails(IMPORT), "test.bin: missing");
    assert_eq!(sandbox.files("data"), ["train.bin"]);
}

#[test]
fn a_store_that_cannot_be_written_is_not_blamed_on_the_source() {
    let sandbox = Sandbox::toy(NOWHERE);
    sandbox.write("in/toy.tar.gz", &toy_archive());
    sandbox.write("data", b"a file where the folder should be");
    let output = sandbox.fails(IMPORT);
    assert_says(&output, "error: data");
    assert!(!output.contains("rejected"));
}

#[test]
fn paths_in_an_archive_do_not_decide_where_files_go() {
    let [(_, train), (_, test)] = toy_files().try_into().unwrap();
    let files = vec![
        ("../../train.bin".into(), train),
        ("..\\..\\test.bin".into(), test),
        ("../../stray".into(), vec![1]),
    ];
    for (name, packed) in [("toy.tar", tar(&files)), ("toy.zip", zip(&files))] {
        let sandbox = Sandbox::toy(NOWHERE);
        sandbox.write(name, &packed);
        sandbox.succeeds(&["import", name]);
        fs::remove_file(sandbox.path(name)).unwrap();
        assert_eq!(
            sandbox.files(""),
            ["catalogue.toml", "test.bin", "train.bin"]
        );
        sandbox.assert_holds_toy();
    }
}
