//! Holds every device to burn-flex's stock operations, and the loop to its promises.

use std::sync::Arc;

use rand::RngExt;

use super::Layer::*;
use super::*;
use crate::data::{Augmentation, Images, Labels};
use crate::progress::Progress;
use crate::random::{Generator, generator};
use crate::with_threads;

/// The devices to check here, each with the relative error that it is allowed.
fn devices() -> Vec<(Device, f32)> {
    // burn-cuda multiplies in TF32, which keeps 10 bits of each factor.
    let all = [
        (Device::Cpu, 2e-4),
        (Device::Avx2, 2e-4),
        (Device::NdArray, 2e-4),
        (Device::Cuda, 5e-2),
    ];
    all.into_iter()
        .filter(|(device, _)| device.check().is_ok())
        .collect()
}

fn noise(len: usize, generator: &mut Generator) -> Vec<f32> {
    (0..len)
        .map(|_| generator.random_range(-1.0..1.0))
        .collect()
}

fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let error: f32 = found
        .iter()
        .zip(expected)
        .map(|(a, b)| (a - b).powi(2))
        .sum();
    (error
        / expected
            .iter()
            .map(|value| value * value)
            .sum::<f32>()
            .max(1e-6))
    .sqrt()
}

/// A network with no weight or statistic at its special initial value.
fn disturbed(layers: &[Layer], shape: Shape, backend: &Backend, random: &mut Generator) -> Network {
    let mut network = Network::new(layers.to_vec(), shape, backend, random).unwrap();
    let len = network.cost().params as usize;
    network.change_weights(|weights| {
        weights * (backend.vector(noise(len, random)) * 0.5 + 1.0)
            + backend.vector(noise(len, random)) * 0.02
    });
    network.statistics = network
        .statistics
        .take()
        .map(|old| old.clone() + backend.vector(noise(old.dims()[0], random)) * 0.3);
    network
}

/// A network's training output, input gradient, weight gradient, batch statistics and inference output.
fn observe(
    layers: &[Layer],
    shape: Shape,
    images: usize,
    device: Device,
    seed: u64,
) -> [Vec<f32>; 5] {
    let backend = device.open().unwrap();
    let random = &mut generator(seed, "observe", images);
    let network = disturbed(layers, shape, &backend, random);
    let input = backend.matrix(noise(images * shape.size(), random), shape.size()) * 4.0;
    let outer = backend.matrix(
        noise(images * network.output().size(), random),
        network.output().size(),
    );
    let tracked = input.clone().autodiff().require_grad();
    let mut pass = Pass::training(generator(2, "dropout", 0), &Arc::default());
    let output = pass.run(&network, tracked.clone());
    let mut gradients = (output.clone() * outer).sum().backward();
    let lesson = pass.lesson(&network, &mut gradients).unwrap();
    [
        download(output).unwrap(),
        download(tracked.grad(&gradients).unwrap()).unwrap(),
        download(lesson.gradient).unwrap(),
        lesson
            .statistics
            .map_or(vec![], |statistics| download(statistics).unwrap()),
        download(network.predict(input)).unwrap(),
    ]
}

fn assert_agrees(
    layers: &[Layer],
    shape: Shape,
    images: usize,
    threads: usize,
    devices: &[(Device, f32)],
) {
    for &(device, tolerance) in devices {
        // Rounding can put a value on the other side of a ReLU's kink, which changes the gradients.
        // That is chance, and goes away with other values; a fault stays.
        let mut errors = vec![];
        let agrees = (0..4).any(|seed| {
            let expected = observe(layers, shape, images, Device::Flex, seed);
            let found =
                with_threads(threads, || observe(layers, shape, images, device, seed)).unwrap();
            errors = found
                .iter()
                .zip(&expected)
                .map(|(found, expected)| relative_error(found, expected))
                .collect();
            errors.iter().all(|&error| error < tolerance)
        });
        assert!(
            agrees,
            "{device} is off by {errors:?}: {images} of {shape}, {threads} threads, {layers:?}"
        );
    }
}

fn kernel_devices() -> Vec<(Device, f32)> {
    devices()
        .into_iter()
        .filter(|(device, _)| matches!(device, Device::Cpu | Device::Avx2))
        .collect()
}

fn pick<T: Copy>(choices: &[T], generator: &mut Generator) -> T {
    choices[generator.random_range(0..choices.len())]
}

fn random_layers(channels: usize, generator: &mut Generator) -> Vec<Layer> {
    let width = pick(&[1, 3, 8, 12, 16, 24, 32, 50, 64, 80], generator);
    let size = pick(&[1, 3, 3, 3, 5], generator);
    let stride = pick(&[1, 1, 2], generator);
    let core = match generator.random_range(0..11) {
        0..=2 => vec![Layer::conv(width, size, stride)],
        3 => vec![Conv {
            channels: width,
            size: size + 1,
            stride: stride + 1,
            padding: pick(&[0, 1, 3], generator),
        }],
        4 => vec![Depthwise {
            stride: pick(&[1, 2], generator),
        }],
        5 => vec![
            pick(
                &[
                    MaxPool {
                        size: 3,
                        stride: 2,
                        padding: 1,
                    },
                    Layer::max_pool(2),
                ]
                .each_ref(),
                generator,
            )
            .clone(),
        ],
        6 => vec![
            pick(
                &[
                    MeanPool { size: 2, stride },
                    MeanPool { size: 1, stride: 2 },
                    GlobalPool,
                ]
                .each_ref(),
                generator,
            )
            .clone(),
        ],
        7 => vec![SqueezeExcite(4), Layer::conv(width, 1, 1)],
        8 => vec![Layer::residual(vec![
            Layer::conv(width, 3, 1),
            Norm,
            Relu,
            Layer::conv(channels + width, 1, 1),
            Norm,
        ])],
        9 => vec![Dense(vec![
            vec![
                Norm,
                Relu,
                Layer::conv(width.min(12), 3, 1)
            ];
            2
        ])],
        _ => vec![Dropout(0.3), Linear(width)],
    };
    let affine = pick(
        &[&[][..], &[Bias], &[Norm], &[Norm], &[Bias, Norm]],
        generator,
    );
    let activation = pick(&[&[][..], &[Relu], &[Relu6], &[LeakyRelu(0.1)]], generator);
    [&core, affine, activation].concat()
}

#[test]
fn kernels_agree_with_stock_operations_on_random_networks() {
    let mut checked = 0;
    for case in 0..400 {
        let random = &mut generator(0, "network", case);
        let sides = [1, 2, 4, 5, 7, 8, 9, 13, 16];
        let shape = Shape::new(
            pick(&sides, random),
            pick(&sides, random),
            pick(&[1, 3, 8, 12, 16, 32, 50], random),
        );
        let layers = [
            random_layers(shape.channels, random),
            random_layers(shape.channels, random),
        ]
        .concat();
        let (images, threads) = (pick(&[1, 2, 5, 9, 20], random), pick(&[1, 2, 3], random));
        let Ok(plan) = plan::Plan::new(layers.clone(), shape) else {
            continue;
        };
        // BatchNorm over a handful of values amplifies rounding without bound.
        let is_stable = plan
            .program
            .maps
            .iter()
            .all(|map| !map.normalised || images * map.shape.pixels() >= 9);
        if plan.cost.params > 0 && is_stable {
            assert_agrees(&layers, shape, images, threads, &kernel_devices());
            checked += 1;
        }
    }
    assert!(checked > 200, "only {checked} random networks were valid");
}

#[test]
fn kernels_agree_where_threads_share_the_weights_or_take_many_chunks() {
    let cases = [
        (
            vec![Linear(300), Relu, Linear(530)],
            Shape::flat(700),
            &[1, 7, 70][..],
        ),
        (
            vec![Layer::conv(144, 3, 1), Norm],
            Shape::new(4, 4, 130),
            &[1, 18],
        ),
        (
            vec![Layer::conv(128, 3, 2), Bias],
            Shape::new(4, 3, 128),
            &[1, 9],
        ),
        (
            vec![Layer::conv(256, 5, 2)],
            Shape::new(12, 12, 16),
            &[1, 3],
        ),
        (
            vec![Layer::conv(16, 3, 1), Norm, Layer::conv(24, 3, 2)],
            Shape::new(32, 30, 16),
            &[1, 13],
        ),
        (vec![crate::slab_block(16)], Shape::new(14, 14, 16), &[11]),
        // Images that are cut into bands.
        (vec![crate::slab_block(24)], Shape::new(24, 22, 24), &[1, 3]),
        (
            vec![
                Layer::conv(50, 1, 1),
                Norm,
                Layer::max_pool(2),
                Layer::conv(6, 2, 2),
            ],
            Shape::new(64, 60, 3),
            &[3],
        ),
    ];
    for (layers, shape, batches) in cases {
        for (&images, threads) in batches.iter().flat_map(|images| [(images, 2), (images, 5)]) {
            assert_agrees(&layers, shape, images, threads, &kernel_devices());
        }
    }
}

#[test]
fn inference_agrees_for_any_batch_and_any_number_of_threads() {
    let blocks = [
        crate::Architecture::ResNet { depth: 8 }.layers().unwrap(),
        crate::Architecture::WideResNet {
            depth: 10,
            width: 2,
        }
        .layers()
        .unwrap(),
        vec![
            Layer::conv(40, 5, 1),
            Relu,
            crate::slab_block(40),
            Layer::max_pool(4),
            Linear(150),
        ],
        vec![
            Layer::conv(64, 7, 2),
            Norm,
            Relu,
            MaxPool {
                size: 3,
                stride: 2,
                padding: 1,
            },
        ],
        every_layer(),
    ];
    for (case, layers) in blocks.into_iter().enumerate() {
        let (shape, random) = (Shape::new(32, 32, 3), &mut generator(0, "inference", case));
        let stock = disturbed(&layers, shape, &Device::Flex.open().unwrap(), random);
        let input = noise(11 * shape.size(), random);
        let predict = |network: &Network, images: usize| {
            let input = input[..images * shape.size()].to_vec();
            download(network.predict(network.backend.matrix(input, shape.size()))).unwrap()
        };
        let expected = predict(&stock, 11);
        for (device, tolerance) in kernel_devices() {
            // One network throughout, since it keeps what it prepared for the last batch.
            let network = stock.on(&device.open().unwrap()).unwrap();
            for (images, threads) in [(1, 2), (11, 2), (1, 4), (3, 4), (1, 3), (11, 1), (1, 1)] {
                let found = with_threads(threads, || predict(&network, images)).unwrap();
                let error = relative_error(&found, &expected[..found.len()]);
                assert!(
                    error < tolerance,
                    "case {case}, {images} on {threads} of {device}: {error}"
                );
            }
        }
    }
}

#[test]
fn a_batch_of_one_pixel_passes_batch_norm() {
    let [output, inner, ..] = observe(&[Linear(5), Norm], Shape::flat(3), 1, Device::Cpu, 0);
    assert!(
        output.iter().all(|value| value.abs() < 0.021),
        "only the shift is left: {output:?}"
    );
    assert!(relative_error(&inner, &[0.0; 3]) < 0.1, "{inner:?}");
}

fn every_layer() -> Vec<Layer> {
    let dense = Dense(vec![vec![Norm, LeakyRelu(0.1), Layer::conv(4, 3, 1)]; 2]);
    let down = Residual {
        body: vec![Layer::conv(24, 3, 2), Norm],
        shortcut: vec![MeanPool { size: 1, stride: 2 }],
    };
    let stem = vec![
        Layer::conv(8, 3, 1),
        Bias,
        Relu,
        MaxPool {
            size: 3,
            stride: 2,
            padding: 1,
        },
    ];
    [
        stem,
        vec![
            crate::slab_block(8),
            dense,
            down,
            MeanPool { size: 2, stride: 2 },
            Repeat(3),
            Dropout(0.2),
            Linear(3),
        ],
    ]
    .concat()
}

#[test]
fn every_device_agrees_on_every_layer() {
    assert_agrees(&every_layer(), Shape::new(16, 16, 3), 8, 2, &devices());
}

/// Runs `work` on a small training task.
fn with_task<T>(
    device: Device,
    training: &Training,
    work: impl FnOnce(&Task<Network>, Network) -> T,
) -> T {
    let (shape, random) = (Shape::new(16, 16, 3), &mut generator(0, "task", 0));
    let images = Images::new(
        shape,
        (0..40 * shape.size()).map(|_| random.random()).collect(),
    )
    .unwrap();
    let labels = Labels::numbered((0..40).map(|at| at % 3).collect(), 3).unwrap();
    let backend = device.open().unwrap();
    let (train, validation) = &Samples::split(
        (&images).into(),
        &labels,
        labels.hold_out(0.2, 0).unwrap(),
        &backend,
    )
    .unwrap();
    let task = Task {
        name: "test",
        training,
        train,
        validation,
        objective: &|network, pass, batch| {
            let scores =
                burn::tensor::activation::log_softmax(pass.run(network, batch.inputs.clone()), 1);
            Outcome {
                losses: -(scores.clone() * batch.targets.clone()).sum_dim(1),
                scores: Some(scores),
            }
        },
        step: None,
        seed: 3,
        progress: &Progress::default(),
    };
    work(
        &task,
        Network::new(every_layer(), shape, &backend, random).unwrap(),
    )
}

fn short_training(optimiser: Optimiser) -> Training {
    let augment = Augmentation {
        shift: 2,
        flip: true,
        strong: false,
    };
    Training {
        epochs: 2,
        batch: 8,
        optimiser,
        rate: 1e-3,
        weight_decay: 0.1,
        label_smoothing: 0.1,
        augment,
        ..Training::default()
    }
}

#[test]
fn muon_changes_singular_values_alone() {
    for (inputs, outputs) in [(5, 12), (12, 5), (9, 1), (16, 16)] {
        let values = noise(inputs * outputs, &mut generator(0, "muon", inputs));
        let matrix = nalgebra::DMatrix::from_row_slice(inputs, outputs, &values);
        let mut svd = matrix.normalize().svd(true, true);
        let round = |s: f32, _| 3.4445 * s - 4.775 * s.powi(3) + 2.0315 * s.powi(5);
        let scale = 0.2 * (inputs.max(outputs) as f32).sqrt();
        svd.singular_values
            .apply(|s| *s = scale * (0..5).fold(*s, round));
        let expected = svd.recompose().unwrap().transpose();
        let kernel = muon::Kernel {
            range: 0..values.len(),
            outputs,
        };
        let step = |values| download(kernel.step(Backend::default().vector(values))).unwrap();
        assert!(relative_error(&step(values), expected.as_slice()) < 1e-3);
        assert!(
            step(vec![0.0; inputs * outputs])
                .iter()
                .all(|&value| value == 0.0)
        );
    }
}

#[test]
fn muon_is_adamw_but_for_the_convolutions() {
    let [(adam, kernels), (mut muon, _)] = [Optimiser::AdamW, Optimiser::Muon].map(|optimiser| {
        let training = Training {
            max_steps: Some(1),
            ..short_training(optimiser)
        };
        with_task(Device::Cpu, &training, |task, start| {
            let (end, _) = task.fit(start).unwrap();
            (download(end.weights()).unwrap(), end.plan.kernels.clone())
        })
    });
    assert!(!kernels.is_empty());
    for muon::Kernel { range, .. } in kernels {
        assert_ne!(muon[range.clone()], adam[range.clone()]);
        muon[range.clone()].copy_from_slice(&adam[range]);
    }
    assert_eq!(muon, adam);
}

#[test]
fn every_device_trains_alike() {
    for optimiser in [
        Optimiser::Adam,
        Optimiser::AdamW,
        Optimiser::Muon,
        Optimiser::Sgd {
            momentum: 0.9,
            nesterov: true,
        },
    ] {
        let change = |device| {
            with_task(device, &short_training(optimiser), |task, start| {
                let (end, _) = task.fit(start.clone()).unwrap();
                [
                    download(end.weights() - start.weights()).unwrap(),
                    download(end.statistics.unwrap()).unwrap(),
                ]
            })
        };
        let expected = change(Device::Flex);
        for (device, tolerance) in devices() {
            let [weights, statistics] = change(device);
            // Adam turns a gradient that is 0 but for rounding into a whole step.
            let errors = [
                relative_error(&weights, &expected[0]),
                relative_error(&statistics, &expected[1]),
            ];
            assert!(
                errors[0] < 0.05 + 4.0 * tolerance && errors[1] < 5.0 * tolerance,
                "{optimiser:?} on {device}: {errors:?}"
            );
        }
    }
}
