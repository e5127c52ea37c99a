//! Files as people really save them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use image::{DynamicImage, GrayImage, ImageEncoder, Luma, Rgb, RgbImage, Rgba, RgbaImage};
use rand::{RngExt, SeedableRng};
use sublearn::*;
use tempfile::TempDir;

use crate::assert_fails;

const CLEAN: &str = "width,height,label\n1.5,2,café\n-3,4.25,tea\n";

fn place(folder: &TempDir, name: &str) -> PathBuf {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Collection> {
    let folder = TempDir::new().unwrap();
    fs::write(place(&folder, name), bytes).unwrap();
    Reader::new().read(place(&folder, name))
}

fn pixels(collection: &Collection) -> &Images {
    let Table::Images(images) = &collection.samples else {
        panic!("{collection:?}")
    };
    images
}

#[test]
fn tables_as_spreadsheets_save_them_equal_the_clean_one() -> Result<()> {
    let clean = read("t.csv", CLEAN)?;
    assert_eq!(clean.samples.features().values(), [1.5, 2.0, -3.0, 4.25]);
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        "\u{feff}label,width,height\r\ncafé,1.5,2\r\ntea,-3,4.25".into(),
        CLEAN.replace(',', ";").replace('.', ","),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("Drinks, 2024\n,,\n{}", CLEAN.replace('\n', "\n\n,,\n")),
        format!("Drinks,,\n{}", CLEAN.replace('\n', ",\r")),
        " width , height ,Class\n\"1,5\", 2 , cafe\u{301} \n−3,\"4,25\",\"tea\u{a0}\"\n".into(),
        ",width,height,target\n0,1.5,2,café\n1,-3,4.25,tea\n".into(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let found = read("T.CSV", &bytes)?;
        assert_eq!(
            (&found.samples, &found.labels, &found.columns),
            (&clean.samples, &clean.labels, &clean.columns),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
    assert_eq!(
        read("t.csv", "x,class\n0,10\n0,2.0\n0,2\n")?
            .labels()?
            .names(),
        ["2", "10"]
    );
    let notes = read("t.csv", "id,index,x,class\n1,7,0,a\n")?.notes;
    assert!(notes[0].contains("\"id\"") && notes[1].contains("\"index\""));
    Ok(())
}

#[test]
fn a_doubtful_table_is_refused_with_the_place() {
    for (text, words) in [
        (
            "a,b,label\r\n\r\n1,2,x\r\n3,,y\r\n",
            "row 4, column 2 \"b\": the value is missing",
        ),
        (
            "a,b,label\n1,NA,x\n",
            "row 2, column 2 \"b\": the value is missing",
        ),
        (
            "a,b,label\n1,2,x\n1,2,x\n1,2\n",
            "row 4, column 3 \"label\": the label is missing",
        ),
        (
            "a,b,label\n1,2 kg,x\n",
            "row 2, column 2 \"b\": expected a finite number",
        ),
        ("a,b,label\n1,2,x\n1,2,x\n1,2,5,x\n", "row 4, column 4"),
        ("a,b,label\n1,\"1,234\",x\n", "may group thousands"),
        ("a;b;label\n1.234;5;x\n", "may group thousands"),
        ("a;b;label\n1.234;2,5;x\n", "use one decimal mark"),
        (
            "a,b,kind\n1,2,x\n",
            "the columns are [\"a\", \"b\", \"kind\"]",
        ),
        ("a,a,label\n1,2,x\n", "two columns are called \"a\""),
        ("a,label\n1,Tea\n2,tea\n", "differ only in case"),
        ("a,label\n1,A\n2,a\n3,Tea\n4,tea\n", "differ only in case"),
        ("a,label\n", "no samples"),
        ("", "no header"),
    ] {
        assert_fails(read("t.csv", text), words);
    }
    assert_fails(
        read("t.csv", b"a,label\n1,caf\xe9\n"),
        "row 2, column 2: the text is not UTF-8",
    );
}

#[test]
fn exported_features_read_back_and_a_model_finds_its_columns_by_name() -> Result<()> {
    let (folder, (points, labels)) = (TempDir::new().unwrap(), two_moons(40, 0.1, 0)?);
    let model = Pipeline::params(
        FrontEndParams::default(),
        ClassifierParams::Slm(Slm::params()),
    )
    .fit(&points, &labels)?;
    points.save_npy(place(&folder, "x.npy"))?;
    points.save_csv(place(&folder, "x.csv"))?;
    for name in ["x.npy", "x.csv"] {
        assert_eq!(
            *Reader::read_for(&model, place(&folder, name))?
                .samples
                .features(),
            points
        );
    }
    let swapped = model.clone().with_columns(&["f1".into(), "f0".into()])?;
    assert_eq!(
        Reader::read_for(&swapped, place(&folder, "x.csv"))?
            .samples
            .features()
            .values()[0],
        points.values()[1]
    );
    assert_fails(
        Reader::read_for(
            &model.with_columns(&["f1".into(), "z".into()])?,
            place(&folder, "x.csv"),
        ),
        "no column \"z\"",
    );
    Ok(())
}

fn ramp(width: u32, height: u32) -> GrayImage {
    GrayImage::from_fn(width, height, |x, y| Luma([(20 * x + 3 * y) as u8]))
}

#[test]
fn every_kind_of_image_file_gives_the_same_pixels_and_strays_are_counted() -> Result<()> {
    let (folder, grey) = (TempDir::new().unwrap(), DynamicImage::from(ramp(6, 4)));
    for (name, image) in [
        ("a/1.png", grey.clone()),
        ("a/2.PNG", grey.to_luma16().into()),
        ("a/deeper/3.bmp", grey.to_rgb8().into()),
        ("b/4.tiff", grey.to_rgb16().into()),
        ("b/5.webp", grey.to_rgba8().into()),
        (".ipynb_checkpoints/6.png", grey.clone()),
        ("7.png", grey.clone()),
    ] {
        image.save(place(&folder, name)).unwrap();
    }
    let mut turned = image::codecs::png::PngEncoder::new(
        fs::File::create(place(&folder, "b/really-png.jpg")).unwrap(),
    );
    turned
        .set_exif_metadata(
            b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0".into(),
        )
        .unwrap();
    grey.rotate270().write_with_encoder(turned).unwrap();
    [".DS_Store", "a/._1.png", "b/Thumbs.db"]
        .iter()
        .for_each(|name| fs::write(place(&folder, name), "x").unwrap());

    let found = Reader::new().read(folder.path())?;
    assert_eq!(
        pixels(&found),
        &Images::new(Shape::new(4, 6, 1), grey.as_bytes().repeat(6))?
    );
    assert_eq!(
        (found.labels()?.names(), found.labels()?.indices()),
        (&["a", "b"].map(String::from)[..], &[0, 0, 0, 1, 1, 1][..])
    );
    assert!(found.notes[0].contains("skipped: 5"), "{:?}", found.notes);
    fs::write(
        place(&folder, "b/cut.png"),
        &fs::read(place(&folder, "a/1.png")).unwrap()[..50],
    )
    .unwrap();
    assert_fails(Reader::new().read(folder.path()), "cut.png");
    Ok(())
}

#[test]
fn parts_sizes_and_colours_may_be_mixed() -> Result<()> {
    let folder = TempDir::new().unwrap();
    ramp(9, 5).save(place(&folder, "Train/grey/1.jpg")).unwrap();
    RgbImage::from_pixel(90, 200, Rgb([200, 0, 50]))
        .save(place(&folder, "Train/red/1.png"))
        .unwrap();
    RgbaImage::from_pixel(1, 1, Rgba([0, 0, 0, 0]))
        .save(place(&folder, "test/red/clear.png"))
        .unwrap();
    let found = Reader::new().side(8).read(folder.path())?;
    assert_eq!(pixels(&found).pixels()[192..], [200, 0, 50].repeat(64));
    let named = Reader::new().like(&found).read(folder.path())?;
    assert_eq!(named.items, ["test/red/clear.png"]);
    let test = found.test.unwrap();
    assert_eq!(
        (
            pixels(&test).pixels(),
            test.labels()?.name(0),
            &*test.items[0]
        ),
        (&[255; 192][..], "red", "test/red/clear.png")
    );
    assert_fails(
        Reader::new().read(folder.path().join("Train/red")),
        "a folder for each class",
    );
    Ok(())
}

fn npy(kind: &str, fortran: bool, shape: &str, values: &[u8]) -> Vec<u8> {
    let header = format!(
        "{{'descr': '{kind}', 'fortran_order': {}, 'shape': {shape}, }}\n",
        if fortran { "True" } else { "False" }
    );
    [
        b"\x93NUMPY\x01\0",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        values,
    ]
    .concat()
}

fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(vec![]));
    for (name, bytes) in arrays {
        archive
            .start_file(
                format!("{name}.npy"),
                zip::write::SimpleFileOptions::default(),
            )
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn medmnist() -> Vec<u8> {
    let images = npy("|u1", false, "(2, 2, 2)", &[0, 1, 2, 3, 4, 5, 6, 7]);
    let labels = npy("|u1", false, "(2, 1)", &[1, 0]);
    let turned = npy("|u1", true, "(2, 2, 2)", &[0, 4, 2, 6, 1, 5, 3, 7]);
    npz(&[
        ("train_images", images.clone()),
        ("train_labels", labels.clone()),
        ("val_images", images),
        ("test_images", turned),
        ("test_labels", labels),
    ])
}

fn idx(shape: &[u32], values: &[u8]) -> Vec<u8> {
    [
        &[0, 0, 8, shape.len() as u8],
        &Vec::from_iter(shape.iter().flat_map(|len| len.to_be_bytes()))[..],
        values,
    ]
    .concat()
}

#[test]
fn medmnist_archives_and_idx_pairs_agree() -> Result<()> {
    let (archive, folder) = (read("m.npz", medmnist())?, TempDir::new().unwrap());
    fs::write(
        place(&folder, "t10k-images-idx3-ubyte"),
        idx(&[2, 2, 2], &[0, 1, 2, 3, 4, 5, 6, 7]),
    )
    .unwrap();
    assert_fails(
        Reader::new().read(place(&folder, "t10k-images-idx3-ubyte")),
        "no file of labels",
    );
    fs::write(place(&folder, "t10k-labels-idx1-ubyte"), idx(&[2], &[1, 0])).unwrap();
    for other in [
        &Reader::new().read(place(&folder, "t10k-images-idx3-ubyte"))?,
        archive.test.as_ref().unwrap(),
    ] {
        assert_eq!(
            (&other.samples, &other.labels),
            (&archive.samples, &archive.labels)
        );
    }
    assert_eq!(archive.notes, ["Arrays not used: val_images."]);
    let several = npz(&[
        ("x", npy("|u1", false, "(1, 2)", &[5, 6])),
        ("y", npy("|u1", false, "(1, 2)", &[1, 1])),
    ]);
    assert_fails(read("m.npz", several), "exactly one label");
    Ok(())
}

#[test]
fn sizes_beyond_the_limits_are_refused_from_the_header() {
    assert_fails(
        read("x.npy", npy("<f8", false, "(1000000, 1000000)", &[])),
        "over the limit",
    );
    assert_fails(
        read("x.npy", npy("<f8", false, "(1000000, 1000)", &[0; 80])),
        "ends before",
    );
    assert_fails(
        read(
            "x.npz",
            npz(&[
                ("x", npy("|u1", false, "(99999999, 99999)", &[0; 1 << 20])),
                ("y", vec![]),
            ]),
        ),
        "over the limit",
    );
    assert_fails(
        read("images-idx3-ubyte", idx(&[u32::MAX; 3], &[])),
        "over the limit",
    );
    let folder = TempDir::new().unwrap();
    let path = place(&folder, "a/huge.bmp");
    ramp(2, 2).save(&path).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[18..26].copy_from_slice(&[60_000u32.to_le_bytes(); 2].concat());
    fs::write(&path, bytes).unwrap();
    assert_fails(Reader::new().read(folder.path()), "60000×60000 pixels");
}

/// `SUBLEARN_FUZZ` sets the number of mutations of each file.
#[test]
fn mutated_files_are_read_or_refused_but_never_panic() {
    let rounds = std::env::var("SUBLEARN_FUZZ").map_or(2000, |rounds| rounds.parse().unwrap());
    let folder = TempDir::new().unwrap();
    let random = &mut rand::rngs::ChaCha8Rng::seed_from_u64(0);
    fs::write(place(&folder, "y.npy"), npy("|u1", false, "(2,)", &[0, 1])).unwrap();
    fs::write(place(&folder, "labels-idx1"), idx(&[2], &[0, 1])).unwrap();
    let attempt = |path: &Path| {
        Reader::new()
            .read(path)
            .map(|found| assert_eq!(found.items.len(), found.labels().unwrap().len()))
            .is_ok()
    };
    for (name, original) in [
        ("t.csv", CLEAN.into()),
        ("x.npy", npy("<i2", true, "(2, 3, 2, 2)", &[0; 48])),
        ("m.npz", medmnist()),
        ("images-idx3", idx(&[2, 2, 2], &[0; 8])),
    ] {
        let (path, mut read) = (place(&folder, name), 0);
        for _ in 0..rounds {
            let mut bytes = original.clone();
            for _ in 0..random.random_range(1..4) {
                let at = random.random_range(0..bytes.len());
                let telling = b",;\t\"\r\n.-0019()\0\x01\xff";
                let byte = if random.random() {
                    random.random()
                } else {
                    telling[random.random_range(0..telling.len())]
                };
                bytes.splice(
                    at..at + random.random_range(0..2),
                    vec![byte; random.random_range(0..3)],
                );
            }
            fs::write(&path, bytes).unwrap();
            read += usize::from(attempt(&path));
        }
        assert!(0 < read && read < rounds, "{name}: {read}");
    }
}
