use std::collections::HashSet;

use sublearn::data_fetch::Store;
use sublearn::{Dataset, Shape, Split};

#[test]
fn the_sample_is_balanced_and_its_parts_share_no_image() {
    let sample = Dataset::sample().unwrap();
    for (split, per_class) in [(&sample.train, 300), (&sample.test, 100)] {
        assert_eq!(split.images.shape(), Shape::new(28, 28, 1));
        let mut counts = [0; 10];
        split
            .labels
            .indices()
            .iter()
            .for_each(|&class| counts[class as usize] += 1);
        assert_eq!(counts, [per_class; 10]);
    }
    let train: HashSet<_> = sample.train.images.pixels().chunks(784).collect();
    assert!(
        !sample
            .test
            .images
            .pixels()
            .chunks(784)
            .any(|image| train.contains(image))
    );
}

#[test]
fn the_sample_starts_as_the_official_parts_do() {
    let Dataset { train, test, .. } = Dataset::sample().unwrap();
    assert_eq!(train.labels.indices()[..5], [9, 0, 0, 3, 0]);
    assert_eq!(test.labels.indices()[..5], [9, 2, 1, 1, 6]);
    assert_eq!(train.labels.names()[9], "Ankle boot");
    let ink: u32 = train.images.pixels()[..784]
        .iter()
        .map(|&value| u32::from(value))
        .sum();
    assert_eq!(ink, 76_247);
}

#[test]
fn a_selection_keeps_images_with_their_labels() {
    let train = Dataset::sample().unwrap().train;
    let pair = train.select(&[3, 0]).unwrap();
    assert_eq!(pair.labels.indices(), [3, 9]);
    assert_eq!(pair.images.pixels()[784..], train.images.pixels()[..784]);
    assert!(train.select(&[3000]).is_err());
    assert!(Split::new(pair.images, train.labels).is_err());
}

#[test]
fn a_missing_data_set_says_how_to_get_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path()).offline(true);
    let message = |name| Dataset::load_from(&store, name).unwrap_err().to_string();
    assert!(message("cifar10").contains("data-fetch import"));
    assert!(message("cifar-10").contains("choose from mnist, fashion-mnist, cifar10"));
}
