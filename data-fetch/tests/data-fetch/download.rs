use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::{Arc, Barrier};

use data_fetch::Part;

use crate::fixture::*;
use crate::server::{Server, cut, file, response};

const GET: &[&str] = &["get", "toy"];

fn refusing(status: &'static str) -> Server {
    Server::new(move |_| response(status, b"<html>No</html>"))
}

#[test]
fn a_refusal_moves_on_to_the_next_mirror() {
    let [first, second, third] = [
        refusing("403 Forbidden"),
        Server::of(&toy_archive()),
        Server::of(b""),
    ];
    let sandbox = Sandbox::toy(&[&first.url, &second.url, &third.url]);
    assert_says(&sandbox.succeeds(GET), "403 Forbidden");
    sandbox.assert_holds_toy();
    sandbox.succeeds(GET);
    assert_eq!(
        [first, second, third].map(|server| server.targets().len()),
        [1, 1, 0]
    );
}

#[test]
fn when_all_mirrors_fail_the_error_has_each_cause_and_the_way_to_import() {
    let servers = ["403 Forbidden", "503 Service Unavailable", "200 OK"].map(refusing);
    let sandbox = Sandbox::toy(&servers.each_ref().map(|server| server.url.as_str()));
    let output = sandbox.fails(GET);
    let (_, error) = output.split_once("error: ").unwrap();
    for (server, cause) in
        servers
            .iter()
            .zip([" answered 403", " answered 503", "'s file has 15 bytes"])
    {
        assert_says(
            error,
            &format!("{}/toy.tar.gz: the server{cause}", server.url),
        );
    }
    assert_says(error, "put toy.tar.gz in a folder DIR");
    assert_says(error, "data-fetch import DIR");
    assert_eq!(servers.map(|server| server.targets().len()), [1, 3, 1]);
    assert_eq!(sandbox.files("data"), ["toy.tar.gz.part"]);
}

/// Only on Linux does `SSL_CERT_FILE` replace the system's authorities.
#[cfg(target_os = "linux")]
#[test]
#[allow(deprecated, reason = "the same provider as the client's")]
fn bad_certificates_are_named_and_the_next_mirror_is_used() {
    let serve = |name: &str, last_year| {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
        params
            .distinguished_name
            .push(rcgen::DnType::CommonName, name);
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let certificate = params.self_signed(&key).unwrap();
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                key.serialize_der().try_into().unwrap(),
            )
            .unwrap();
        let server = Server::with_tls(Some(tls.into()), |request| file(request, &toy_archive()));
        (server, certificate.pem())
    };
    let (expired, old) = serve("a", 2001);
    let (untrusted, _) = serve("b", 3000);
    let (valid, new) = serve("c", 3000);
    let sandbox = Sandbox::toy(&[&expired.url, &untrusted.url, &valid.url]);
    sandbox.write("trusted.pem", (old + &new).as_bytes());
    let output = run(sandbox.command(GET).env("SSL_CERT_FILE", "trusted.pem"), 0);
    for (server, cause) in [
        (&expired, "certificate expired"),
        (&untrusted, "UnknownIssuer"),
    ] {
        assert_says(
            &output,
            &format!(
                "{}/toy.tar.gz: invalid peer certificate: {cause}",
                server.url
            ),
        );
        assert!(server.targets().is_empty());
    }
    sandbox.assert_holds_toy();
}

#[test]
fn a_short_body_and_a_wrong_hash_are_different_errors() {
    let mut altered = toy_archive();
    altered[100] ^= 1;
    let wrong = Server::of(&altered);
    let sandbox = Sandbox::toy(&[&wrong.url]);
    let output = sandbox.fails(GET);
    assert_says(&output, "wrong SHA-256");
    assert!(!output.contains("stopped"));

    let short = Server::new(|_| cut(&Default::default(), &toy_archive(), 1000));
    let output = sandbox.fails(&["get", "toy", "--mirror", &short.url]);
    assert_says(
        &output,
        &format!("stopped at 1000 of {} bytes", altered.len()),
    );
    assert!(!output.contains("SHA-256"));
}

#[test]
fn a_cut_transfer_leaves_no_final_file_and_the_next_run_resumes() {
    let server = Server::new(|request| match request.number {
        0 => cut(request, &toy_archive(), 7000),
        1 => response("404 Not Found", b""),
        _ => file(request, &toy_archive()),
    });
    let sandbox = Sandbox::toy(&[&server.url]);
    sandbox.fails(GET);
    assert_eq!(sandbox.files("data"), ["toy.tar.gz.part"]);
    sandbox.succeeds(GET);
    assert_eq!(server.offsets(), [None, Some(7000), Some(7000)]);
    sandbox.assert_holds_toy();
}

#[test]
fn retries_go_on_while_they_gain_ground() {
    let server = Server::new(|request| cut(request, &toy_archive(), 5000));
    let sandbox = Sandbox::toy(&[&server.url]);
    sandbox.succeeds(GET);
    assert_eq!(
        server.offsets(),
        [None, Some(5000), Some(10_000), Some(15_000), Some(20_000)]
    );
    sandbox.assert_holds_toy();
}

#[test]
fn any_partial_file_leads_to_the_right_one() {
    let whole = toy_archive();
    let cases = [
        (whole.clone(), vec![]),
        (b"<html>".to_vec(), vec![Some(6), None]),
        ([&whole[..], b"more"].concat(), vec![None]),
    ];
    for (partial, offsets) in cases {
        let server = Server::of(&whole);
        let sandbox = Sandbox::toy(&[&server.url]);
        sandbox.write("data/toy/toy.tar.gz.part", &partial);
        sandbox.succeeds(GET);
        assert_eq!(server.offsets(), offsets);
        sandbox.assert_holds_toy();
    }
}

#[test]
fn a_server_without_ranges_starts_again_and_an_error_page_costs_nothing() {
    let page = refusing("200 OK");
    let plain = Server::new(|_| response("200 OK", &toy_archive()));
    let sandbox = Sandbox::toy(&[&page.url, &plain.url]);
    sandbox.write("data/toy/toy.tar.gz.part", &toy_archive()[..500]);
    sandbox.succeeds(GET);
    assert_eq!(plain.offsets(), [Some(500)]);
    sandbox.assert_holds_toy();
}

#[test]
fn four_processes_make_one_download() {
    let all_started = Arc::new(Barrier::new(2));
    let gate = all_started.clone();
    let server = Server::new(move |request| {
        if request.number == 0 {
            gate.wait();
        }
        file(request, &toy_archive())
    });
    let sandbox = Sandbox::toy(&[&server.url]);
    let (reader, writer) = std::io::pipe().unwrap();
    let start = |_| {
        sandbox
            .command(GET)
            .stdout(Stdio::null())
            .stderr(writer.try_clone().unwrap())
            .spawn()
            .unwrap()
    };
    let children = [(); 4].map(start);
    drop(writer);
    // The first download is held back until the three other processes wait for it.
    let mut lines = BufReader::new(reader).lines();
    for line in lines.by_ref().take(3) {
        assert_eq!(line.unwrap(), "waiting for another download of toy");
    }
    all_started.wait();
    assert_eq!(
        children.map(|mut child| child.wait().unwrap().code()),
        [Some(0); 4]
    );
    assert_eq!(server.targets(), ["/toy.tar.gz"]);
    sandbox.assert_holds_toy();
}

#[test]
fn a_chosen_mirror_is_the_only_one() {
    let (listed, chosen) = (Server::of(&toy_archive()), refusing("404 Not Found"));
    let sandbox = Sandbox::toy(&[&listed.url]);
    sandbox.fails(&["get", "toy", "--mirror", &format!("{}/sets/", chosen.url)]);
    assert_eq!(chosen.targets(), ["/sets/toy/toy.tar.gz"]);
    assert_says(
        &sandbox.fails(&["get", "toy", "--mirror", "some/folder"]),
        "is not an http",
    );
    assert_says(
        &sandbox.fails(&["get", "toy", "--offline"]),
        "downloading is turned off",
    );
    assert_says(&sandbox.fails(&["get", "toy", "typo"]), "choose from toy");
    assert!(listed.targets().is_empty());
}

#[test]
fn redirects_keep_the_range() {
    let target = Server::of(&toy_archive());
    let head = format!("301 Moved Permanently\r\nLocation: {}/moved", target.url);
    let sandbox = Sandbox::toy(&[&Server::new(move |_| response(&head, b"")).url]);
    sandbox.write("data/toy/toy.tar.gz.part", &toy_archive()[..500]);
    sandbox.succeeds(GET);
    assert_eq!(
        (target.targets(), target.offsets()),
        (vec!["/moved".into()], vec![Some(500)])
    );
    sandbox.assert_holds_toy();
}

#[test]
fn the_proxy_in_the_environment_is_used() {
    let (origin, proxy) = (refusing("403 Forbidden"), Server::of(&toy_archive()));
    let sandbox = Sandbox::toy(&[&origin.url]);
    let mut command = sandbox.command(GET);
    run(
        command
            .env_remove("NO_PROXY")
            .env_remove("no_proxy")
            .env("HTTP_PROXY", &proxy.url),
        0,
    );
    assert_eq!(proxy.targets(), [format!("{}/toy.tar.gz", origin.url)]);
    sandbox.assert_holds_toy();
}

#[test]
fn a_silent_server_times_out_and_is_tried_again() {
    let server = Server::new(|request| match request.number {
        0 => loop {
            std::thread::park();
        },
        _ => file(request, &toy_archive()),
    });
    let sandbox = Sandbox::toy(&[&server.url]);
    assert_says(
        &sandbox.succeeds(&["get", "toy", "--timeout", "1"]),
        "timed out",
    );
    sandbox.assert_holds_toy();
}

#[test]
fn verify_finds_damage_and_get_repairs_it() {
    let server = Server::of(&toy_archive());
    let sandbox = Sandbox::toy(&[&server.url]);
    assert_eq!(sandbox.succeeds(&["verify"]), "toy: missing\n");
    sandbox.succeeds(GET);
    assert_says(&sandbox.succeeds(&["list"]), "toy            yes");
    sandbox.write("data/toy/test.bin", &[0; 2 * 3073]);
    assert_says(&sandbox.fails(&["verify"]), "test.bin: wrong SHA-256");
    assert_says(
        &sandbox
            .store()
            .load("toy", Part::Test)
            .unwrap_err()
            .to_string(),
        "test.bin: wrong SHA-256",
    );
    assert!(sandbox.store().load("toy", Part::Train).is_ok());
    sandbox.succeeds(GET);
    assert_eq!(sandbox.succeeds(&["verify"]), "toy: verified\n");
}

#[test]
fn a_right_archive_with_a_wrong_member_is_kept_and_explained() {
    let server = Server::of(&toy_archive());
    let toy =
        set("toy", "cifar10", [32, 32, 3], &[&server.url]) + &archive("toy.tar.gz", &toy_archive());
    let sandbox = Sandbox::new(&(toy + &member("train.bin", &[0; 2 * 3073], TRAIN)));
    assert_says(
        &sandbox.fails(GET),
        "has the right SHA-256 but does not hold train.bin",
    );
    assert_eq!(sandbox.files("data"), ["toy.tar.gz.part"]);
}
