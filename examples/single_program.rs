//! Builds, trains and applies a soft tree in one program. `notebooks/check` expects the same
//! probabilities when each of those steps has a notebook cell of its own.

use sublearn::{Dataset, Result, SoftTree};

fn main() -> Result<()> {
    let Dataset { train, test, .. } = Dataset::sample()?;
    let params = SoftTree::params().min_depth(1).max_depth(1).seed(7);
    let tree = params.fit(&train.images, &train.labels)?;
    println!("{:?}", &tree.predict(&test.images)?.probabilities()[..30]);
    Ok(())
}
