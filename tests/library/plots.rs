//! Figures.

use sublearn::*;

use crate::assert_fails;

const MARKUP: &str = "<b>&\u{7}";

#[test]
fn users_text_stays_text_in_every_figure() -> Result<()> {
    let features = Features::new(1, (0..100).map(|x| x as f32).collect())?;
    let labels = Labels::new(
        (0..100).map(|x| x / 50).collect(),
        vec![MARKUP.into(), "plain".into()],
    )?;
    let tree = SoftTree::params()
        .router(vec![])
        .min_depth(1)
        .max_depth(1)
        .fit(&features, &labels)?;
    let trade_off = TradeOff::new(MARKUP, MARKUP).method(MARKUP, Some((1e3, 90.0)), None);
    for figure in [
        tree.plot(MARKUP)?,
        tree.history().plot(MARKUP)?,
        trade_off.plot()?,
    ] {
        let svg = figure.svg();
        assert!(
            svg.contains("&lt;b&gt;&amp;") && !svg.contains("<b>") && !svg.contains('\u{7}'),
            "{svg}"
        );
    }
    Ok(())
}

#[test]
fn small_logarithmic_ticks_keep_their_value() -> Result<()> {
    let plot = TradeOff::new("", "")
        .method("a", Some((1e-9, 50.0)), None)
        .method("b", Some((1e-5, 60.0)), None);
    assert!(plot.plot()?.svg().contains("1e-7"));
    Ok(())
}

#[test]
fn what_cannot_be_drawn_is_an_error() {
    assert_fails(History::default().plot(""), "epochs to plot");
    assert_fails(TradeOff::new("", "").plot(), "number of points");
    assert_fails(
        TradeOff::new("", "")
            .method("", Some((0.0, 50.0)), None)
            .plot(),
        "cost",
    );
}
