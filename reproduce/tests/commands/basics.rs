//! Each command, when nothing interferes.

use std::fs;

use serde_json::Value;

use crate::{Folder, SHORT};

#[test]
fn a_smoke_run_writes_every_output_and_says_what_it_is() {
    let folder = Folder::new();
    folder.run("run demo --budget smoke --seeds 2", true);
    let heading = "table,setting,method,metric,reported,measured,std,seeds,budget,verdict,seconds,source,departures\n";
    assert!(folder.read("results/results.csv").starts_with(heading));
    let rows = folder.rows("demo", "accuracy");
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["method"])),
        [
            "lenet5",
            "lenet5-lsop",
            "gl2",
            "gl3",
            "gl3-full",
            "gl3-mlp",
            "gl3-slm",
            "slab-tiny"
        ]
    );
    for row in rows {
        assert_eq!(
            [
                &row["seeds"],
                &row["budget"],
                &row["source"],
                &row["verdict"]
            ],
            ["2", "smoke", "run", ""]
        );
        assert!(
            row["std"].parse::<f64>().is_ok() && row["departures"].contains("smoke run"),
            "{row:?}"
        );
    }
    assert_eq!(folder.rows("demo", "params")[0]["measured"], "61706");
    let unrun = &folder.rows("slmsp-table3", "accuracy")[0];
    assert_eq!(
        [&unrun["reported"], &unrun["measured"], &unrun["verdict"]],
        ["99.04", "", "not-run"]
    );
    for name in [
        "demo.md",
        "demo.tex",
        "demo-sample-gl3-tree.svg",
        "demo-sample-lenet5-curves.svg",
        "demo-sample-params.svg",
    ] {
        assert!(
            folder.read(&format!("results/{name}")).contains("smoke"),
            "{name}"
        );
    }
    let page = folder.read("results/index.html");
    assert!(page.contains("Smoke runs.") && !page.contains("<script") && !page.contains(" src="));
}

#[test]
fn a_finished_run_is_cached_until_its_recipe_or_seed_changes() {
    let folder = Folder::new();
    assert!(!folder.run(SHORT, true).contains("cached"));
    assert!(folder.run(SHORT, true).contains("cached"));
    assert!(
        sublearn::Pipeline::load(folder.record("results/runs").with_extension("safetensors"))
            .is_ok()
    );
    assert!(
        !folder
            .run(&format!("{SHORT} --seed 1"), true)
            .contains("cached")
    );
    assert!(
        !folder
            .run(&format!("{SHORT} --set batch=64"), true)
            .contains("cached")
    );
    assert_eq!(folder.rows("demo", "accuracy").len(), 2);
}

#[test]
fn cells_with_one_recipe_share_one_model() {
    let folder = Folder::new();
    let both = "run demo/*/lenet5 demo/*/lenet5-lsop --set epochs=2 --set head=linear";
    assert_eq!(
        folder
            .run(both, true)
            .matches("whose model it shares")
            .count(),
        1
    );
    let rows = folder.rows("demo", "accuracy");
    assert_eq!(
        [&rows[0]["measured"], &rows[0]["seconds"]],
        [&rows[1]["measured"], &rows[1]["seconds"]]
    );
    assert_eq!(folder.run(both, true).matches("cached").count(), 2);
}

#[test]
fn publish_fills_the_pages_and_its_check_sees_a_stale_one() {
    let folder = Folder::new();
    let block = |request| format!("Prose.\n<!-- results: {request} -->\n<!-- end -->\n");
    fs::create_dir(folder.path("docs")).unwrap();
    fs::write(folder.path("README.md"), block("verdicts")).unwrap();
    fs::write(
        folder.path("docs/findings.md"),
        block("scores quick cifar10+/resnet110-lsop"),
    )
    .unwrap();
    assert!(
        folder
            .run("publish --check", false)
            .contains("README.md differs")
    );
    folder.run("publish", true);
    folder.run("publish --check", true);
    assert!(
        folder
            .read("README.md")
            .contains("| LSOP | 0 | 0 | 0 | 0 | 0 | 78 |")
    );
    assert!(
        folder.read("docs/findings.md").contains("| – (94.88) |"),
        "errors become accuracies"
    );
    fs::write(folder.path("README.md"), block("scores quick mnist/lenet")).unwrap();
    assert!(
        folder
            .run("publish", false)
            .contains("no setting or method lenet")
    );
}

#[test]
fn a_row_of_gains_marks_a_substitute_in_any_column() {
    let folder = Folder::new();
    for head in ["linear", "lsop"] {
        let cell = format!("cifar10+/resnet110-{head}");
        let accepted = folder.path("accepted").join(&cell);
        fs::create_dir_all(&accepted).unwrap();
        let record = format!(
            "{}/reference/{cell}/quick-seed0.json",
            env!("CARGO_MANIFEST_DIR")
        );
        fs::copy(record, accepted.join("quick-seed0.json")).unwrap();
    }
    fs::create_dir(folder.path("docs")).unwrap();
    let block = "<!-- results: gains quick cifar10,cifar10+/resnet110-lsop -->\n<!-- end -->\n";
    for page in ["README.md", "docs/findings.md"] {
        fs::write(folder.path(page), block).unwrap();
    }
    folder.run("publish", true);
    assert!(folder.read("README.md").contains("linear† | – |"));
}

#[test]
fn check_passes_an_accepted_run_and_fails_a_regression() {
    let folder = Folder::new();
    assert!(folder.run("check", false).contains("nothing to check"));
    folder.run(SHORT, true);
    assert!(folder.run("check", false).contains("no accepted result"));
    folder.run("accept demo", true);
    assert!(
        folder
            .run("check", true)
            .contains("No regression in 1 result")
    );

    let path = folder.record("accepted");
    let mut record: Value = fs::read_to_string(&path).unwrap().parse().unwrap();
    let accuracy = record["finished"]["accuracy"].as_f64().unwrap();
    record["finished"]["accuracy"] = (accuracy + 5.0).into();
    fs::write(&path, record.to_string()).unwrap();
    assert!(
        folder
            .run("check", false)
            .contains("do not match its checksum")
    );
    record.as_object_mut().unwrap().remove("sha256");
    let mut lower = record.clone();
    lower["finished"]["accuracy"] = accuracy.into();
    lower["finished"]["history"]["stages"][0]["epochs"][1]["loss"] = 0.3.into();
    fs::write(&path, lower.to_string()).unwrap();
    assert!(
        folder
            .run("check", false)
            .contains("training loss is above")
    );
    for (field, value, words) in [
        ("accuracy", 30, "implausibly high"),
        ("scored_images", 1000, "below the accepted"),
    ] {
        let mut changed = record.clone();
        changed["finished"][field] = value.into();
        fs::write(&path, changed.to_string()).unwrap();
        assert!(
            folder.run("check", false).contains(words)
                && folder.read("results/check.md").contains(words)
        );
    }
    assert!(
        folder
            .read("results/check.xml")
            .contains("<failure message=\"REGRESSION: below")
    );
    assert!(
        folder
            .run("check demo/*/gl2", false)
            .contains("has no up-to-date result")
    );
    assert!(
        folder
            .run("check", false)
            .contains("REGRESSION: below the accepted result")
    );

    fs::write(&path, "{").unwrap();
    assert!(
        folder
            .run("check", false)
            .contains("1 record cannot be read")
    );
}

#[test]
fn a_validation_run_is_no_result() {
    let folder = Folder::new();
    assert!(
        folder
            .run(&format!("{SHORT} --validation"), true)
            .contains("held-out training images")
    );
    assert!(!folder.path("results/results.csv").exists());
    assert!(
        folder
            .run("accept demo", false)
            .contains("nothing to accept")
    );
}

#[test]
fn a_failed_run_is_reported_and_the_others_go_on() {
    let folder = Folder::new();
    let text = folder.run(
        "run slmsp-table3/mnist/lenet5 demo/*/lenet5 --budget smoke",
        false,
    );
    assert!(text.contains("1 run has no result: mnist/lenet5"), "{text}");
    assert_eq!(
        folder.rows("slmsp-table3", "accuracy")[0]["verdict"],
        "failed"
    );
    assert_eq!(folder.rows("demo", "accuracy").len(), 1);
}

#[test]
fn mistakes_are_named_before_any_work() {
    let folder = Folder::new();
    for (arguments, words) in [
        ("run table3", "matches no cell"),
        ("run demo --set depth=3", "unknown key `depth`"),
        ("run demo --device gpu", "expected cpu"),
        ("run demo --seeds 0", "--seeds"),
        ("list --cells nowhere", "cannot read the folder nowhere"),
    ] {
        assert!(folder.run(arguments, false).contains(words), "{arguments}");
    }
    assert!(folder.run("run --dry-run", true).contains("to download"));
    assert!(
        folder
            .run("list", true)
            .contains("slmsp-table4/fashion-mnist/gl3-mlp")
    );
    assert!(!folder.path("results").exists());
}

#[test]
fn compare_and_predict_work_on_a_table_whose_class_names_stay_text() {
    let (folder, names) = (Folder::new(), ["<script>", "=1+1", "50%_a&b"]);
    let rows = (0..90).map(|row| {
        format!(
            "{},{},{}\n",
            row % 3 * 10 + row % 7,
            row,
            names[(row + usize::from(row % 4 == 0)) % 3]
        )
    });
    fs::write(
        folder.path("=a_<b>.csv"),
        format!("x,y,kind\n{}", rows.collect::<String>()),
    )
    .unwrap();
    assert!(
        folder
            .run("compare =a_<b>.csv", false)
            .contains(r#"["x", "y", "kind"]"#)
    );
    assert!(
        folder
            .run("compare =a_<b>.csv --label kind --methods gl3", false)
            .contains("choose from slm,")
    );
    folder.run("compare =a_<b>.csv --label kind", true);
    assert_eq!(
        Vec::from_iter(
            folder
                .rows("compare", "accuracy")
                .iter()
                .map(|row| &row["method"])
        ),
        ["slm", "slm-forest", "slm-boost", "slm-sp", "lsop"]
    );
    for name in [
        "index.html",
        "compare-table-slm-confusion.svg",
        "compare-table-slm-tree.svg",
    ] {
        let text = folder.read(&format!("results/{name}"));
        assert!(
            text.contains("&lt;script&gt;")
                && text.contains("50%_a&amp;b")
                && !text.contains("<script")
                && !text.contains("<b>"),
            "{name}"
        );
    }
    assert!(
        folder
            .read("results/compare.tex")
            .contains(r"=a\_$<$b$>$.csv")
    );

    fs::write(folder.path("new.csv"), "id,y,x\n@a,40,13\nb,41,23\n").unwrap();
    let answers = folder.run(
        "predict results/models/slm-forest.safetensors new.csv",
        true,
    );
    assert!(
        answers.starts_with("item,label,probability\n'@a,'=1+1,0.")
            && answers.contains("\nb,50%_a&b,0."),
        "{answers}"
    );
    assert!(
        folder
            .run("predict new.csv new.csv", false)
            .contains("not a safetensors file")
    );

    // The same folder then shows other data, and nothing of the first.
    fs::write(
        folder.path("other.csv"),
        format!("x,label\n{}", "1,a\n2,b\n".repeat(10)),
    )
    .unwrap();
    assert!(
        folder
            .run("compare other.csv --methods slm --budget smoke", true)
            .contains("exact copy in the training set: 4")
    );
    assert_eq!(
        Vec::from_iter(
            folder
                .rows("compare", "accuracy")
                .iter()
                .map(|row| &row["measured"])
        ),
        ["100.00"]
    );
}
