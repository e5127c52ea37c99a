use data_fetch::{Part, Result, Samples};
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;

use crate::fixture::*;

/// Imports `files` as the training part of a data set, and loads it.
fn load(format: &str, shape: [usize; 3], files: &[&[u8]]) -> Result<Samples> {
    let mut catalogue = set("toy", format, shape, NOWHERE) + &archive("toy.tar", b"");
    catalogue.extend(
        files
            .iter()
            .enumerate()
            .map(|(at, data)| member(&at.to_string(), data, TRAIN)),
    );
    let sandbox = Sandbox::new(&catalogue);
    files
        .iter()
        .enumerate()
        .for_each(|(at, data)| sandbox.write(format!("in/{at}"), data));
    sandbox.store().import(sandbox.path("in"))?;
    sandbox.store().load("toy", Part::Train)
}

/// Two rows of three pixels, channels last. The digits of a value are its channel, row and column.
const UPRIGHT: [u8; 18] = [
    0, 100, 200, 1, 101, 201, 2, 102, 202, 10, 110, 210, 11, 111, 211, 12, 112, 212,
];
const ROW_MAJOR: [u8; 18] = [
    0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112, 200, 201, 202, 210, 211, 212,
];
const COLUMN_MAJOR: [u8; 18] = [
    0, 10, 1, 11, 2, 12, 100, 110, 101, 111, 102, 112, 200, 210, 201, 211, 202, 212,
];

#[test]
fn stl_images_are_upright_and_labels_count_from_zero() {
    let samples = load("stl", [2, 3, 3], &[&COLUMN_MAJOR.repeat(2), &[3, 1]]).unwrap();
    assert_eq!(
        (samples.pixels, samples.labels),
        (UPRIGHT.repeat(2), vec![2, 0])
    );
}

#[test]
fn cifar_batches_are_joined_and_the_fine_label_is_used() {
    let record = |labels: &[u8]| [labels, &ROW_MAJOR].concat();
    let ten = load("cifar10", [2, 3, 3], &[&record(&[2]), &record(&[0])]).unwrap();
    assert_eq!(
        (&ten.pixels, &ten.labels),
        (&UPRIGHT.repeat(2), &vec![2, 0])
    );
    let hundred = load(
        "cifar100",
        [2, 3, 3],
        &[&[record(&[1, 2]), record(&[1, 0])].concat()],
    )
    .unwrap();
    assert_eq!(hundred, ten);
}

#[test]
fn idx_headers_are_checked_and_dropped() {
    let images = [0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 5, 6, 7, 8];
    let labels = [0, 0, 8, 1, 0, 0, 0, 2, 1, 2];
    let samples = load("idx", [1, 2, 1], &[&images, &labels]).unwrap();
    assert_eq!(
        (samples.pixels, samples.labels),
        (vec![5, 6, 7, 8], vec![1, 2])
    );
    assert_says(
        &load("idx", [2, 1, 1], &[&images, &labels])
            .unwrap_err()
            .to_string(),
        "not an IDX file",
    );
}

#[test]
fn contents_that_contradict_the_catalogue_are_errors() {
    let error = |files: &[&[u8]]| load("stl", [1, 1, 1], files).unwrap_err().to_string();
    assert_says(&error(&[&[7, 7], &[0, 1]]), "counts from 1");
    assert_says(&error(&[&[7, 7], &[1, 4]]), "3 classes but a label 3");
    assert_says(&error(&[&[7], &[1, 1]]), "expected 2 images");
    assert_says(&error(&[&[7]]), "files to a part");
}

fn jpeg(pixel: &[u8]) -> Vec<u8> {
    let colour = if pixel.len() == 1 {
        ExtendedColorType::L8
    } else {
        ExtendedColorType::Rgb8
    };
    let mut file = Vec::new();
    JpegEncoder::new_with_quality(&mut file, 100)
        .encode(&pixel.repeat(64), 8, 8, colour)
        .unwrap();
    file
}

fn bundle(file: &str, part: &str, prefix: &str, images: &[(String, Vec<u8>)]) -> String {
    let fields = images
        .iter()
        .flat_map(|(path, data)| [path.rsplit('/').next().unwrap().as_bytes(), data]);
    let encoded: Vec<u8> = fields
        .flat_map(|field| [&(field.len() as u64).to_le_bytes(), field].concat())
        .collect();
    member(
        file,
        &encoded,
        &format!("{part}\nbundle = {{ prefix = '{prefix}', suffix = '.JPEG' }}"),
    )
}

#[test]
fn tiny_imagenet_validation_labels_come_from_the_annotations_in_the_training_order() {
    let (red, grey) = ([200, 30, 30], [90; 3]);
    let mut files: Files = [
        ("train/n02/images/n02_0.JPEG", jpeg(&red)),
        ("train/n03/images/n03_0.JPEG", jpeg(&grey[..1])),
        ("val/images/val_10.JPEG", jpeg(&red)),
        ("val/images/val_9.JPEG", jpeg(&grey[..1])),
        ("wnids.txt", b"n03\nn01\nn02\n".into()),
        (
            "val/val_annotations.txt",
            b"val_9.JPEG\tn03\t0\t0\t7\t7\nval_10.JPEG\tn02\t0\t0\t7\t7\n".into(),
        ),
        ("test/images/test_0.JPEG", jpeg(&red)),
    ]
    .map(|(path, data)| (format!("tiny/{path}"), data))
    .into();
    let catalogue = [
        set("tiny", "tiny-imagenet", [8, 8, 3], NOWHERE),
        archive("tiny.zip", b""),
        member("wnids.txt", &files[4].1, ""),
        bundle("train.bundle", TRAIN, "n", &files[..2]),
        bundle("val.bundle", TEST, "val_", &files[2..4]),
        member("val_annotations.txt", &files[5].1, TEST),
    ];
    files.reverse();
    for source in ["tiny", "tiny.zip"] {
        let sandbox = Sandbox::new(&catalogue.concat());
        sandbox.write("tiny.zip", &zip(&files));
        files
            .iter()
            .for_each(|(path, data)| sandbox.write(path, data));
        sandbox.succeeds(&["import", source]);
        for (part, labels, colours) in [
            (Part::Train, [1, 2], [red, grey]),
            (Part::Test, [2, 1], [grey, red]),
        ] {
            let samples = sandbox.store().load("tiny", part).unwrap();
            assert_eq!(samples.labels, labels);
            let expected = colours.map(|colour| colour.repeat(64)).concat();
            assert!(
                samples
                    .pixels
                    .iter()
                    .zip(expected)
                    .all(|(found, value)| found.abs_diff(value) <= 2)
            );
        }
        std::fs::remove_file(sandbox.path("tiny/train/n02/images/n02_0.JPEG")).unwrap();
        assert_says(
            &sandbox.succeeds(&["import", "tiny"]),
            "1 files for train.bundle: not tiny's (too short",
        );
    }
}
