//! Hard SLM.

use rand::{RngExt, SeedableRng};
use sublearn::*;

fn points(count: usize, seed: u64) -> Features {
    let values = rand::rngs::ChaCha8Rng::seed_from_u64(seed)
        .random_iter::<f32>()
        .take(6 * count);
    Features::new(6, values.map(|x| 2.0 * x - 1.0).collect()).unwrap()
}

/// The quadrants of two slanted planes.
fn quadrants(points: &Features) -> Labels {
    let quadrant = |x: &[f32]| 2 * u32::from(x[0] + x[1] > 0.0) + u32::from(x[2] - x[3] > 0.0);
    Labels::numbered(points.iter().map(quadrant).collect(), 4).unwrap()
}

#[test]
fn every_search_and_ensemble_finds_slanted_boundaries_on_any_number_of_threads() -> Result<()> {
    let (train, test) = (points(600, 0), points(600, 1));
    let swarm = Slm::params().search(Search::Swarm {
        particles: 20,
        steps: 30,
    });
    let boost = Slm::boost().ensemble(Ensemble::Boost {
        rounds: 10,
        rate: 0.3,
        lambda: 1.0,
    });
    let upright = Slm::params()
        .subspace(1)
        .fit(&train, &quadrants(&train))?
        .predict(&test)?
        .accuracy(&quadrants(&test))?;
    for params in [Slm::params(), swarm, Slm::forest(), boost] {
        let predict = |threads| {
            with_threads(threads, || {
                params.fit(&train, &quadrants(&train))?.predict(&test)
            })?
        };
        let predictions = predict(1)?;
        assert!(
            predictions.accuracy(&quadrants(&test))? > upright,
            "{params:?}"
        );
        assert_eq!(predictions, predict(3)?);
    }
    Ok(())
}

#[test]
fn a_node_has_up_to_two_to_the_q_children_whose_shares_add_up() -> Result<()> {
    let train = points(600, 0);
    for planes in [1, 2] {
        let root = Slm::params()
            .planes(planes)
            .max_depth(1)
            .fit(&train, &quadrants(&train))?
            .outline()
            .unwrap();
        assert_eq!(root.children.len(), 1 << planes);
        assert!((root.children.iter().map(|child| child.share).sum::<f32>() - 1.0).abs() < 1e-5);
    }
    Ok(())
}

#[test]
fn with_one_feature_the_first_cut_is_the_one_that_dft_scores() -> Result<()> {
    let table = Features::new(1, points(50, 2).into_values())?;
    let labels = quadrants(&points(300, 3));
    let stump = Slm::params()
        .max_depth(1)
        .fit(&table, &labels)?
        .predict(&table)?;
    let bits = stump
        .probabilities()
        .chunks(4)
        .zip(labels.indices())
        .map(|(row, &class)| -row[class as usize].log2());
    assert!(
        (bits.sum::<f32>() / 300.0 - Dft::params().fit(&table, &labels)?.losses()[0]).abs() < 1e-4
    );
    Ok(())
}

#[test]
fn regression_follows_a_plane_whatever_its_offset_and_ensembles_do_better() -> Result<()> {
    let (train, test) = (points(500, 0), points(500, 1));
    let targets =
        |points: &Features| Vec::from_iter(points.iter().map(|x| 1e4 + 3.0 * x[0] - 2.0 * x[1]));
    let error = |params: SlmParams| {
        let found = params
            .search(Search::Probabilistic { candidates: 100 })
            .fit_regression(&train, &targets(&train))?
            .predict(&test)?;
        Ok::<_, Error>(
            found
                .iter()
                .zip(targets(&test))
                .map(|(a, b)| (a - b).powi(2))
                .sum::<f32>()
                / 500.0,
        )
    };
    let [tree, forest, boost] = [
        error(Slm::params())?,
        error(Slm::forest())?,
        error(Slm::boost())?,
    ];
    assert!(
        tree < 0.3 && forest < tree && boost < tree,
        "{tree} {forest} {boost}"
    );
    Ok(())
}

#[test]
fn a_forest_of_many_nodes_keeps_them_out_of_the_header_of_its_file() -> Result<()> {
    let (train, folder) = (points(2000, 0), tempfile::tempdir().unwrap());
    let noise = Labels::numbered((0..2000).map(|row| row % 3).collect(), 3)?;
    let (forest, path) = (
        Slm::forest().fit(&train, &noise)?,
        folder.path().join("forest"),
    );
    save(&forest, &path)?;
    let bytes = std::fs::read(&path).unwrap();
    let header = u64::from_le_bytes(bytes[..8].try_into().unwrap());
    assert!(
        20 * header < bytes.len() as u64,
        "{header} of {}",
        bytes.len()
    );
    assert_eq!(
        load::<Slm>(&path)?.predict(&train)?,
        forest.predict(&train)?
    );
    Ok(())
}
