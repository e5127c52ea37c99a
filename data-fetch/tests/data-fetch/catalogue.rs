use std::collections::HashSet;

use data_fetch::Catalogue;

use crate::fixture::*;

#[test]
fn the_six_data_sets_have_distinct_class_names_and_content_hashes() {
    let catalogue = Catalogue::default();
    let classes = |set: &data_fetch::DataSet| set.classes.iter().collect::<HashSet<_>>().len();
    let found: Vec<_> = catalogue
        .sets()
        .iter()
        .map(|set| (set.name.as_str(), classes(set)))
        .collect();
    let expected = [
        ("mnist", 10),
        ("fashion-mnist", 10),
        ("cifar10", 10),
        ("cifar100", 100),
        ("stl10", 10),
        ("tiny-imagenet", 200),
    ];
    assert_eq!(found, expected);
    let hashes: HashSet<_> = catalogue
        .sets()
        .iter()
        .map(|set| set.content_hash())
        .collect();
    assert_eq!(hashes.len(), 6);
}

#[test]
fn the_content_hash_follows_the_members_and_not_the_packing() {
    let hash = |packed: &[u8], contents: &[u8]| {
        let text = set("toy", "stl", [1, 1, 1], NOWHERE)
            + &archive("a", packed)
            + &member("m", contents, "");
        Catalogue::parse(&text).unwrap().sets()[0].content_hash()
    };
    assert_eq!(hash(b"a", b"x"), hash(b"b", b"x"));
    assert_ne!(hash(b"a", b"x"), hash(b"a", b"y"));
}

#[test]
fn a_catalogue_cannot_name_a_path_or_an_empty_shape() {
    let error = |name, shape, mirrors, file| {
        let text = set(name, "stl", shape, mirrors) + &archive("a", b"") + &member(file, b"", "");
        Catalogue::parse(&text).unwrap_err().to_string()
    };
    assert_says(&error("..", [1; 3], NOWHERE, "m"), "not a plain file name");
    assert_says(
        &error("toy", [1; 3], NOWHERE, "a/../../m"),
        "not a plain file name",
    );
    assert_says(&error("toy", [1, 0, 1], NOWHERE, "m"), "shape");
    assert_says(&error("toy", [1; 3], &[], "m"), "at least one mirror");
}
