//! Parameter and MAC counts, against counts made from the networks' published definitions.

use sublearn::Architecture::*;
use sublearn::{Architecture, Layer, Shape, SlabTrunk, slab_block};

const GREY: Shape = Shape::new(32, 32, 1);
const CIFAR: Shape = Shape::new(32, 32, 3);
const TINY: Shape = Shape::new(64, 64, 3);

/// `macs` is in millions, and is compared to four digits.
#[track_caller]
fn assert_costs(network: &Architecture, input: Shape, classes: usize, params: u64, macs: f64) {
    let cost = network.cost(input, classes).unwrap();
    assert_eq!(cost.params, params, "{network:?}");
    assert!(
        (cost.macs as f64 / 1e6 / macs - 1.0).abs() < 1e-3,
        "{network:?}: {cost:?}"
    );
}

#[test]
fn lenet5_has_the_papers_sizes_and_flops() {
    for (input, channels, hidden, params, macs, flops) in [
        (GREY, [6, 16], [120, 84], 61_706, 416_520, 846_076),
        (GREY, [16, 32], [200, 100], 194_558, 1_774_600, 3_581_308),
        (CIFAR, [32, 64], [200, 100], 395_006, 7_342_600, 14_748_796),
    ] {
        let cost = LeNet5 { channels, hidden }.cost(input, 10).unwrap();
        assert_eq!(
            (cost.params, cost.macs, 2 * (cost.macs + cost.bias_adds)),
            (params, macs, flops)
        );
    }
}

#[test]
fn backbones_have_their_published_sizes() {
    let wide = |depth, width| WideResNet { depth, width };
    for (network, input, classes, params, macs) in [
        (ResNet { depth: 110 }, CIFAR, 10, 1_727_962, 252.9),
        (ResNet { depth: 110 }, CIFAR, 100, 1_733_812, 252.9),
        (wide(16, 8), CIFAR, 10, 10_961_370, 1548.0),
        (wide(28, 2), CIFAR, 10, 1_467_610, 214.4),
        (wide(28, 8), CIFAR, 100, 23_401_012, 3360.0),
        (
            DenseNet {
                depth: 100,
                growth: 12,
            },
            CIFAR,
            10,
            769_162,
            287.9,
        ),
        (Vgg16ImageNet, CIFAR, 10, 138_357_544, 436.8),
        (Vgg16, CIFAR, 100, 34_006_948, 332.5),
        (Vgg16, TINY, 200, 40_708_104, 1278.8),
        (ResNet18, CIFAR, 100, 11_227_812, 37.06),
        (ResNet18, TINY, 200, 11_279_112, 148.1),
        (MobileNetV2, CIFAR, 100, 2_369_380, 64.9),
        (MobileNetV2, TINY, 200, 2_497_480, 215.7),
    ] {
        assert_costs(&network, input, classes, params, macs);
    }
}

/// The parameters of `layers` alone.
fn parameters(layers: Vec<Layer>, input: Shape) -> u64 {
    let pooled = Layers([layers, vec![Layer::GlobalPool]].concat());
    let [one, two] = [1, 2].map(|classes| pooled.cost(input, classes).unwrap().params);
    2 * one - two
}

#[test]
fn slab_blocks_and_trunks_have_the_audited_sizes() {
    for (channels, params) in [(64, 73_112), (128, 281_392), (256, 1_103_456)] {
        assert_eq!(
            parameters(vec![slab_block(channels)], Shape::new(8, 8, channels)),
            params
        );
    }
    let mnist = Shape::new(28, 28, 1);
    let deep = |blocks| {
        vec![
            [24, 2, 2],
            [32, 3, 2],
            [64, blocks, 2],
            [96, 3, 1],
            [160, 3, 2],
            [320, 1, 1],
        ]
    };
    for (trunk, input, params) in [
        (SlabTrunk::new(0.25, 2), mnist, 12_608),
        (SlabTrunk::new(0.25, 4), mnist, 24_608),
        (
            SlabTrunk {
                stem: false,
                ..SlabTrunk::new(0.5, 4)
            },
            mnist,
            80_027,
        ),
        (SlabTrunk::new(1.4, 8), CIFAR, 1_176_448),
        (
            SlabTrunk {
                stem: false,
                stages: deep(4),
                ..SlabTrunk::new(1.4, 8)
            },
            CIFAR,
            4_785_505,
        ),
        (
            SlabTrunk {
                stages: deep(3),
                ..SlabTrunk::new(2.0, 8)
            },
            TINY,
            9_108_704,
        ),
    ] {
        assert_eq!(parameters(trunk.layers(), input), params, "{trunk:?}");
    }
    let tiny_imagenet = Slab(SlabTrunk {
        stages: deep(3),
        ..SlabTrunk::new(2.0, 8)
    });
    assert_costs(&tiny_imagenet, TINY, 200, 9_378_865, 98.3);
}
