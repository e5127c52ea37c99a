//! Saab, PixelHop++, DFT and RFT: against NumPy, on awkward data, and on bad input.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use sublearn::{
    Cost, Dft, Features, Images, Labels, PixelHopPlusPlus, PixelHopPlusPlusParams, Result, Rft,
    Saab, SaabParams, Shape, load, save, with_threads,
};

use crate::{assert_close, assert_fails};

#[derive(Deserialize)]
struct Fixture {
    shape: Shape,
    pixels: String,
    shown: Vec<usize>,
    saab: Vec<Case<SaabParams>>,
    pixelhop: Vec<Case<PixelHopPlusPlusParams>>,
    columns: usize,
    table: Vec<f32>,
    rows: Case<SaabParams>,
    labels: Vec<u32>,
    targets: Vec<f32>,
    tests: Vec<Losses>,
}

#[derive(Deserialize)]
struct Case<P> {
    params: P,
    #[serde(default)]
    paths: Vec<Vec<usize>>,
    energies: Vec<f64>,
    outputs: Vec<f32>,
}

#[derive(Deserialize)]
struct Losses {
    bins: usize,
    dft: Vec<f32>,
    rft: Vec<f32>,
}

fn fixture() -> (Fixture, Images, Features) {
    let fixture: Fixture = serde_json::from_str(include_str!("../fixtures/features.json")).unwrap();
    let images = Images::new(fixture.shape, hex::decode(&fixture.pixels).unwrap()).unwrap();
    let table = Features::new(fixture.columns, fixture.table.clone()).unwrap();
    (fixture, images, table)
}

fn random(len: usize, below: u8) -> Vec<u8> {
    let mut generator = ChaCha8Rng::seed_from_u64(len as u64);
    (0..len).map(|_| generator.random_range(0..below)).collect()
}

fn noise(count: usize, shape: Shape) -> Images {
    Images::new(shape, random(count * shape.size(), 255)).unwrap()
}

fn weights(saab: &Saab) -> Vec<f32> {
    saab.filters()
        .into_iter()
        .flat_map(|filter| filter.weights)
        .collect()
}

#[test]
fn saab_agrees_with_numpy() -> Result<()> {
    let (fixture, images, table) = fixture();
    for case in &fixture.saab {
        let saab = case.params.fit(&images)?;
        assert_close(&saab.energies(), &case.energies, 1e-6);
        assert_close(
            saab.transform(&images)?.select(&fixture.shown)?.values(),
            &case.outputs,
            1e-4,
        );
    }
    let saab = fixture.rows.params.fit_rows(&table)?;
    assert_close(&saab.energies(), &fixture.rows.energies, 1e-6);
    assert_close(
        saab.transform_rows(&table)?
            .select(&fixture.shown)?
            .values(),
        &fixture.rows.outputs,
        1e-4,
    );
    Ok(())
}

#[test]
fn pixelhop_agrees_with_numpy() -> Result<()> {
    let (fixture, images, _) = fixture();
    for case in &fixture.pixelhop {
        let hops = case.params.fit(&images)?;
        let mut paths = (0..hops.columns())
            .map(|column| Ok(hops.column(column)?.path))
            .collect::<Result<Vec<_>>>()?;
        paths.dedup();
        assert_eq!(paths, case.paths);
        let filters = (1..=3)
            .flat_map(|hop| hops.filters(hop))
            .filter(|filter| paths.contains(&filter.path));
        assert_close(
            &filters.map(|filter| filter.energy).collect::<Vec<_>>(),
            &case.energies,
            1e-6,
        );
        assert_close(
            hops.transform(&images)?.select(&fixture.shown)?.values(),
            &case.outputs,
            2e-4,
        );
    }
    Ok(())
}

#[test]
fn dft_and_rft_agree_with_numpy() -> Result<()> {
    let (fixture, _, table) = fixture();
    // The fourth class has no sample.
    let labels = Labels::numbered(fixture.labels, 4)?;
    for Losses { bins, dft, rft } in fixture.tests {
        assert_close(
            Dft::params().bins(bins).fit(&table, &labels)?.losses(),
            &dft,
            1e-6,
        );
        assert_close(
            Rft::params()
                .bins(bins)
                .fit(&table, &fixture.targets)?
                .losses(),
            &rft,
            1e-5,
        );
    }
    Ok(())
}

/// Many images, so that sums wait, fill and merge; the patches copied out are the reference.
#[test]
fn streamed_patches_give_the_kernels_of_the_patch_matrix() -> Result<()> {
    for (height, width, kernel) in [(3, 3, 3), (4, 9, 3), (7, 2, 2), (14, 15, 2), (2, 3, 1)] {
        let images = noise(601, Shape::new(height, width, 2));
        let mut patches = Vec::new();
        for image in images.pixels().chunks(images.shape().size()) {
            for (top, left) in (0..=height - kernel)
                .flat_map(|top| (0..=width - kernel).map(move |left| (top, left)))
            {
                let rows = (top..top + kernel)
                    .flat_map(|row| &image[(row * width + left) * 2..][..kernel * 2]);
                patches.extend(rows.map(|&value| f32::from(value) / 255.0));
            }
        }
        let patches = Features::new(kernel * kernel * 2, patches)?;
        let streamed = Saab::params().kernel(kernel).fit(&images)?;
        let plain = Saab::params().fit_rows(&patches)?;
        assert_close(&streamed.energies(), &plain.energies(), 1e-7);
        assert_close(
            streamed.transform(&images)?.values(),
            plain.transform_rows(&patches)?.values(),
            1e-3,
        );
    }
    Ok(())
}

/// faiss 773: an offset must not turn the principal directions.
#[test]
fn a_large_offset_leaves_the_kernels_unchanged() -> Result<()> {
    let saab =
        Saab::params().fit_rows(&Features::new(2, vec![10001.0, 10000.0, 10000.0, 10001.0])?)?;
    let half = 0.5f32.sqrt();
    assert_close(&weights(&saab), &[half, half, half, -half], 1e-7);

    let (fixture, _, table) = fixture();
    let shifted = Features::new(
        table.columns(),
        fixture.table.iter().map(|value| value + 1e6).collect(),
    )?;
    let plain = Saab::params().fit_rows(&table)?;
    let far = Saab::params().fit_rows(&shifted)?;
    assert_close(&weights(&far), &weights(&plain), 1e-6);
    let (plain, far) = (plain.transform_rows(&table)?, far.transform_rows(&shifted)?);
    assert_close(
        &far.values()[1..table.columns()],
        &plain.values()[1..table.columns()],
        1e-4,
    );

    let shape = Shape::new(12, 12, 1);
    let fit = |offset: u8| {
        let pixels = random(40 * shape.size(), 2)
            .iter()
            .map(|value| value + offset)
            .collect();
        Saab::params().kernel(3).fit(&Images::new(shape, pixels)?)
    };
    assert_close(&weights(&fit(254)?), &weights(&fit(0)?), 1e-4);
    Ok(())
}

/// scikit-learn 29534: directions that hold only rounding noise must not become features.
#[test]
fn rank_deficient_rows_give_only_their_real_components() -> Result<()> {
    for offset in [0.0, 3e5] {
        let row = |pair: &[u8]| {
            let (a, b) = (f32::from(pair[0]) / 70.0, f32::from(pair[1]) / 90.0);
            (0..10)
                .map(move |column| offset + a * (column as f32).sin() + b * (column as f32).sqrt())
        };
        let table = Features::new(10, random(2000, 255).chunks(2).flat_map(row).collect())?;
        let saab = Saab::params().fit_rows(&table)?;
        assert_eq!(saab.shape(), Shape::flat(3));
        let kernels = weights(&saab);
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let gram: Vec<f32> = kernels
            .chunks(10)
            .flat_map(|a| kernels.chunks(10).map(|b| dot(a, b)))
            .collect();
        assert_close(&gram, &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0], 1e-6);
    }
    assert_eq!(
        Saab::params()
            .fit_rows(&Features::new(3, vec![1.0, 5.0, 2.0])?)?
            .energies(),
        [1.0]
    );
    Ok(())
}

#[test]
fn constant_patches_give_the_dc_kernel_alone() -> Result<()> {
    let shape = Shape::new(32, 32, 3);
    for levels in [vec![0; 5], vec![201; 5], random(50, 255)] {
        let images = Images::new(
            shape,
            levels
                .iter()
                .flat_map(|&level| vec![level; shape.size()])
                .collect(),
        )?;
        let saab = Saab::params().fit(&images)?;
        assert_close(&saab.energies(), &[1.0], 1e-6);
        assert_close(
            &saab.transform(&images)?.values()[..1],
            &[f32::from(levels[0]) / 255.0 * 75f32.sqrt()],
            1e-4,
        );

        let hops = PixelHopPlusPlus::params().fit(&images)?;
        assert_eq!((hops.filters(0).len(), hops.filters(1).len()), (1, 1));
        assert!(
            hops.transform(&images)?
                .values()
                .iter()
                .all(|value| value.is_finite())
        );
    }
    Ok(())
}

#[test]
fn a_pruned_transform_gives_the_same_columns_for_less() -> Result<()> {
    let (fixture, images, _) = fixture();
    for case in &fixture.pixelhop {
        let hops = case.params.fit(&images)?;
        let all = hops.transform(&images)?;
        let columns = [hops.columns() - 1, 5, hops.columns() / 2, 5];
        let pruned = hops.keep(&columns)?;
        let expected: Vec<f32> = all
            .values()
            .chunks(all.columns())
            .flat_map(|row| columns.map(|at| row[at]))
            .collect();
        assert_eq!(pruned.transform(&images)?.values(), expected);
        assert_eq!(pruned.keep(&[2])?.column(0)?, hops.column(columns[2])?);
        assert!(pruned.cost().macs < hops.cost().macs);
    }
    Ok(())
}

#[test]
fn one_deep_column_costs_one_filter_a_hop() -> Result<()> {
    let hops = PixelHopPlusPlus::params()
        .outputs(&[3])
        .fit(&noise(40, Shape::new(28, 28, 1)))?
        .keep(&[7])?;
    assert_eq!(
        hops.shapes(),
        [Shape::new(14, 14, 1), Shape::new(5, 5, 1), Shape::flat(1)]
    );
    let outputs = 28 * 28 + 10 * 10 + 1;
    assert_eq!(
        hops.cost(),
        Cost {
            params: 3 * 26,
            macs: 25 * outputs,
            bias_adds: outputs
        }
    );
    Ok(())
}

#[test]
fn columns_know_their_place() -> Result<()> {
    let images = noise(3, Shape::new(4, 6, 1));
    let hops = PixelHopPlusPlus::params()
        .pad_to(0)
        .hops(1)
        .kernel(2)
        .fit(&images)?;
    let column = hops.column(15 + 2 * 5 + 3)?;
    assert_eq!(
        (column.hop, column.path, column.position),
        (1, vec![1], (2, 3))
    );
    let filter = &hops.filters(1)[1];
    let patch = [15, 16, 21, 22].map(|at| f32::from(images.pixels()[at]) / 255.0);
    let response = patch
        .iter()
        .zip(&filter.weights)
        .map(|(x, w)| x * w)
        .sum::<f32>()
        + filter.bias as f32;
    assert_close(
        &hops.transform(&images)?.values()[28..29],
        &[response],
        1e-6,
    );
    assert!(hops.filters(0).is_empty() && hops.filters(2).is_empty());
    Ok(())
}

#[test]
fn features_do_not_depend_on_threads_batches_or_saving() -> Result<()> {
    let images = noise(1100, Shape::new(9, 9, 3));
    let params = PixelHopPlusPlus::params().pad_to(0).hops(2).kernel(3);
    let hops = with_threads(1, || params.fit(&images))??;
    let all = hops.transform(&images)?;
    assert_eq!(
        with_threads(3, || params.fit(&images)?.transform(&images))??,
        all
    );
    assert_eq!(
        hops.transform(&images.select(&[1099, 17])?)?,
        all.select(&[1099, 17])?
    );
    assert_eq!(hops.transform(&images.select(&[])?)?.rows(), 0);

    let spaced = images.select(&[0, 275, 550, 825])?;
    assert_eq!(
        params.clone().max_images(4).fit(&images)?.filters(2),
        params.fit(&spaced)?.filters(2)
    );

    let targets: Vec<f32> = random(1100, 200).into_iter().map(f32::from).collect();
    let rft = with_threads(1, || Rft::params().fit(&all, &targets))??;
    assert_eq!(
        with_threads(3, || Rft::params().fit(&all, &targets))??.losses(),
        rft.losses()
    );

    let folder = tempfile::tempdir().unwrap();
    let (path, saab) = (folder.path().join("model"), Saab::params().fit(&images)?);
    save(&(&hops, &rft, &saab), &path)?;
    let loaded: (PixelHopPlusPlus, Rft, Saab) = load(&path)?;
    assert_eq!(
        loaded.1.transform(&loaded.0.transform(&images)?)?,
        rft.transform(&all)?
    );
    assert_eq!(loaded.2.transform(&images)?, saab.transform(&images)?);
    Ok(())
}

/// With 1,024 bins the table is three strips wide, and each class fills two jobs.
#[test]
fn dft_finds_the_planted_columns_of_a_wide_table() -> Result<()> {
    let (rows, columns) = (2500, 70);
    let labels = Labels::numbered((0..rows as u32).map(|row| row % 2).collect(), 2)?;
    let mut values: Vec<f32> = random(rows * columns, 100)
        .into_iter()
        .map(f32::from)
        .collect();
    for (row, &class) in values.chunks_mut(columns).zip(labels.indices()) {
        row[69] = if class == 0 { f32::MIN } else { f32::MAX };
        row[33] = class as f32 * 1e-40;
        row[5] += class as f32 * 90.0;
        row[40] = 7.0;
    }
    let table = Features::new(columns, values)?;
    let dft = Dft::params().bins(1024).fit(&table, &labels)?;
    assert_eq!(dft.selected(), [33, 69, 5]);
    assert_close(
        &[33, 69, 40].map(|column| dft.losses()[column]),
        &[0.0, 0.0, 1.0],
        1e-7,
    );
    assert_eq!(
        Dft::params()
            .keep(1000)
            .fit(&table, &labels)?
            .selected()
            .len(),
        columns
    );

    let targets: Vec<f32> = labels
        .indices()
        .iter()
        .map(|&class| class as f32 * 3e38)
        .collect();
    assert_eq!(Rft::params().fit(&table, &targets)?.selected(), [33, 69, 5]);
    assert_eq!(
        Rft::params().fit(&table, &vec![2.5; rows])?.losses(),
        vec![0.0; columns]
    );
    Ok(())
}

#[test]
fn bad_input_is_named() -> Result<()> {
    let images = noise(4, Shape::new(28, 28, 1));
    let other = noise(4, Shape::new(28, 28, 3));
    let (params, none) = (PixelHopPlusPlus::params, images.select(&[])?);
    assert_fails(params().fit(&none), "images to fit on");
    assert_fails(params().pad_to(0).fit(&images), "reach hop 3");
    assert_fails(params().pad_to(usize::MAX).fit(&images), "padded image");
    assert_fails(
        params()
            .pad_to(0)
            .kernel(28)
            .window(sublearn::HopWindow::Two)
            .fit(&images),
        "pooled maps of hop 1",
    );
    assert_fails(params().kernel(0).fit(&images), "kernel size");
    assert_fails(params().hops(0).fit(&images), "hops");
    assert_fails(params().outputs(&[4]).fit(&images), "found [4]");
    assert_fails(params().outputs(&[]).fit(&images), "outputs");
    assert_fails(params().keep_energy(f64::NAN).fit(&images), "keep_energy");
    assert_fails(
        params().expand_energy(1.0).fit(&images),
        "channels of hop 2",
    );
    assert_fails(params().max_images(0).fit(&images), "max_images");
    let hops = params().fit(&images)?;
    assert_fails(hops.transform(&other), "expected 28×28×1, found 28×28×3");
    assert_fails(hops.keep(&[hops.columns()]), "column: expected under");
    assert_fails(hops.keep(&[]), "columns to keep");

    let table = Features::new(2, vec![1.0, 2.0, 4.0, 3.0])?;
    let wide = Features::new(4097, vec![0.0; 4097])?;
    assert_fails(Saab::params().kernel(29).fit(&images), "found 28×28");
    assert_fails(
        Saab::params().padding(usize::MAX).fit(&images),
        "padded image",
    );
    assert_fails(Saab::params().keep(0).fit(&images), "kernels to keep");
    assert_fails(
        Saab::params().fit_rows(&table.select(&[])?),
        "rows to fit on",
    );
    assert_fails(Saab::params().fit_rows(&wide), "at most 4096");
    assert_fails(
        Saab::params().fit(&images)?.transform_rows(&table),
        "fitted on images",
    );
    assert_fails(
        Saab::params().fit_rows(&table)?.transform(&images),
        "fitted on rows",
    );
    assert_fails(
        Saab::params().fit_rows(&table)?.transform_rows(&wide),
        "number of columns",
    );

    let labels = Labels::numbered(vec![0, 1], 2)?;
    assert_fails(Dft::params().bins(1).fit(&table, &labels), "bins");
    assert_fails(
        Dft::params().keep(0).fit(&table, &labels),
        "columns to keep",
    );
    assert_fails(Dft::params().fit(&wide, &labels), "number of labels");
    assert_fails(
        Dft::params().fit(&table.select(&[])?, &labels.select(&[])?),
        "at least 1",
    );
    assert_fails(
        Dft::params().fit(&table, &labels)?.transform(&wide),
        "number of columns",
    );
    assert_fails(Rft::params().fit(&table, &[1.0]), "number of targets");
    assert_fails(
        Rft::params().fit(&table, &[1.0, f32::NAN]),
        "target of row 1",
    );
    Ok(())
}
