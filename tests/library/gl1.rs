//! PixelHop, LAG and the SVM, against `tests/oracles/gl1.py`.

use serde::Deserialize;
use sublearn::*;

use crate::assert_close;

#[derive(Deserialize)]
struct Fixture {
    images: Vec<u8>,
    pixelhop: Vec<f32>,
    train: Vec<f32>,
    labels: Vec<u32>,
    test: Vec<f32>,
    decisions: Vec<f32>,
    support_vectors: usize,
    lag: Vec<f32>,
}

fn fixture() -> Result<(Fixture, Features, Labels, Features)> {
    let fixture: Fixture = serde_json::from_str(include_str!("../fixtures/gl1.json")).unwrap();
    let train = Features::new(3, fixture.train.clone())?;
    let test = Features::new(3, fixture.test.clone())?;
    let labels = Labels::numbered(fixture.labels.clone(), 3)?;
    Ok((fixture, train, labels, test))
}

#[test]
fn pixelhop_agrees_with_numpy() -> Result<()> {
    let fixture = fixture()?.0;
    let images = Images::new(Shape::new(8, 8, 2), fixture.images)?;
    let hops = PixelHop::params()
        .energy(0.7)
        .grids(vec![2, 1])
        .extremes(true)
        .fit(&images)?;
    assert_close(
        hops.transform(&images.select(&[0])?)?.values(),
        &fixture.pixelhop,
        1e-3,
    );
    Ok(())
}

#[test]
fn lag_is_least_squares_and_its_targets_sum_to_one() -> Result<()> {
    let (fixture, train, labels, test) = fixture()?;
    assert_close(
        Lag::params()
            .centres(1)
            .fit(&train, &labels)?
            .transform(&test)?
            .values(),
        &fixture.lag,
        1e-4,
    );
    // Regression is linear, so a class's centres together give what one centre does.
    let outputs = Lag::params().fit(&train, &labels)?.transform(&test)?;
    assert_close(
        &Vec::from_iter(
            outputs
                .values()
                .chunks(5)
                .map(|centres| centres.iter().sum()),
        ),
        &fixture.lag,
        1e-4,
    );
    Ok(())
}

#[test]
fn the_svm_agrees_with_libsvm_on_any_number_of_threads() -> Result<()> {
    let (fixture, train, labels, test) = fixture()?;
    let fit = |threads| {
        with_threads(threads, || {
            Svm::params()
                .penalty(3.0)
                .sharpness(2.0)
                .tolerance(1e-4)
                .fit(&train, &labels)
        })?
    };
    let svm = fit(1)?;
    assert_close(&svm.decisions(&test)?, &fixture.decisions, 3e-3);
    assert!(svm.support_vectors().abs_diff(fixture.support_vectors) <= 2);
    assert_eq!(svm.decisions(&test)?, fit(3)?.decisions(&test)?);
    Ok(())
}

/// A sample twice at half the penalty is the same problem, and here one too large to be solved whole.
#[test]
fn working_sets_reach_the_solution_of_the_whole_problem() -> Result<()> {
    let (points, labels) = two_moons(700, 0.3, 0)?;
    let twice = Vec::from_iter((0..1400).map(|row| row % 700));
    let params = Svm::params().tolerance(1e-4);
    let whole = params.clone().penalty(2.0).fit(&points, &labels)?;
    let parts = params.fit(&points.select(&twice)?, &labels.select(&twice)?)?;
    assert_close(&parts.decisions(&points)?, &whole.decisions(&points)?, 3e-3);
    Ok(())
}
