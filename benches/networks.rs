//! Times whole training steps and inference through the public API.

mod harness;

use harness::{Outcome, repeat, time_epochs};
use sublearn::Layer::{Depthwise, GlobalPool, Norm, Relu};
use sublearn::*;

struct Model {
    name: String,
    /// `None` is GL-3, as a full tree of depth 2.
    architecture: Option<Architecture>,
    shape: Shape,
    classes: usize,
    batch: usize,
}

fn models() -> Vec<Model> {
    use Architecture::*;
    let cifar = Shape::new(32, 32, 3);
    let written = vec![
        Layer::conv(64, 1, 1),
        Norm,
        slab_block(64),
        slab_block(64),
        GlobalPool,
    ];
    let model = |name: &str, architecture, shape, classes, batch| Model {
        name: name.into(),
        architecture,
        shape,
        classes,
        batch,
    };
    let mut models = vec![
        model(
            "slab-written",
            Some(Layers(written)),
            Shape::new(28, 28, 16),
            10,
            64,
        ),
        model(
            "slab-tiny",
            Some(Slab(SlabTrunk::new(0.25, 2))),
            Shape::new(28, 28, 1),
            10,
            256,
        ),
        model(
            "slab-small",
            Some(Slab(SlabTrunk::new(1.4, 8))),
            cifar,
            10,
            256,
        ),
        model("mobilenetv2", Some(MobileNetV2), cifar, 100, 64),
        model(
            "lenet5",
            Some(Architecture::default()),
            Shape::new(32, 32, 1),
            10,
            256,
        ),
        model("gl3", None, Shape::flat(512), 10, 256),
        model("resnet20", Some(ResNet { depth: 20 }), cifar, 10, 64),
        model("resnet110", Some(ResNet { depth: 110 }), cifar, 10, 64),
        model(
            "densenet100",
            Some(DenseNet {
                depth: 100,
                growth: 12,
            }),
            cifar,
            10,
            64,
        ),
        model(
            "wrn16x8",
            Some(WideResNet {
                depth: 16,
                width: 8,
            }),
            cifar,
            10,
            64,
        ),
        model("vgg16", Some(Vgg16), cifar, 100, 64),
        model("resnet18", Some(ResNet18), cifar, 100, 64),
    ];
    // Shapes that the kernels were not tuned to. Their peer is `--device flex`.
    for (channels, batch) in [1, 3, 12, 50]
        .into_iter()
        .flat_map(|channels| [(channels, 1), (channels, 37)])
    {
        let convolutions = [
            Layer::conv(channels, 3, 1),
            Depthwise { stride: 1 },
            Layer::conv(channels, 1, 1),
            Layer::conv(channels, 5, 2),
        ];
        let layers = convolutions
            .into_iter()
            .flat_map(|layer| [layer, Norm, Relu])
            .chain([Layer::max_pool(2)])
            .collect();
        models.push(model(
            &format!("odd{channels}x{batch}"),
            Some(Layers(layers)),
            Shape::new(27, 19, channels),
            7,
            batch,
        ));
    }
    models
}

type Predict = Box<dyn Fn(Inputs) -> Result<Predictions>>;

impl Model {
    fn data(&self, samples: usize) -> Result<(Table, Labels)> {
        use rand::{RngExt, SeedableRng};
        let mut pixels = vec![0u8; samples * self.shape.size()];
        rand::rngs::ChaCha8Rng::seed_from_u64(0).fill(&mut pixels[..]);
        let data = match self.shape.pixels() {
            1 => Table::Features(Features::new(
                self.shape.channels,
                pixels.into_iter().map(f32::from).collect(),
            )?),
            _ => Table::Images(Images::new(self.shape, pixels)?),
        };
        Ok((
            data,
            Labels::numbered(
                (0..samples)
                    .map(|sample| (sample % self.classes) as u32)
                    .collect(),
                self.classes,
            )?,
        ))
    }

    /// Trains for `training.epochs` of `steps` steps each.
    fn fit(
        &self,
        training: Training,
        steps: usize,
        device: Device,
        progress: Progress,
    ) -> Result<Predict> {
        if let Some(architecture) = self.architecture.clone() {
            let (data, labels) = self.data(steps * training.batch)?;
            let params = NeuralNet::params()
                .architecture(architecture)
                .training(training);
            let network = params
                .device(device)
                .progress(progress)
                .fit(data.inputs(), &labels)?;
            return Ok(Box::new(move |inputs| network.predict(inputs)));
        }
        // A tree needs validation samples: this share holds out one of each class.
        let (data, labels) = self.data(steps * training.batch + self.classes)?;
        let params = SoftTree::params()
            .min_depth(2)
            .max_depth(2)
            .validation(self.classes as f32 / labels.len() as f32);
        let params = params
            .grow(Training {
                epochs: 1,
                ..training.clone()
            })
            .refine(training);
        let tree = params
            .device(device)
            .progress(progress)
            .fit(data.inputs(), &labels)?;
        Ok(Box::new(move |inputs| tree.predict(inputs)))
    }

    fn macs(&self) -> Result<u64> {
        self.architecture.as_ref().map_or(Ok(1 << 20), |network| {
            Ok(network.cost(self.shape, self.classes)?.macs)
        })
    }

    /// The median time of a step, from the gaps between the ends of epochs.
    fn time_training(&self, device: Device) -> Outcome<f64> {
        let work = self.macs()? * self.batch as u64;
        let steps = if device == Device::Cuda {
            10
        } else {
            (2_000_000_000 / work).clamp(1, 20) as usize
        };
        let epochs = if work > 10_000_000_000 { 7 } else { 13 };
        let training = Training {
            epochs,
            batch: self.batch,
            rate: 1e-4,
            ..Training::default()
        };
        Ok(time_epochs(|progress| self.fit(training, steps, device, progress))? / steps as f64)
    }

    fn time_inference(&self, batch: usize, device: Device) -> Outcome<f64> {
        let steps = if self.architecture.is_some() { 1 } else { 32 };
        let predict = self.fit(
            Training {
                epochs: 1,
                batch: 8,
                rate: 1e-6,
                ..Training::default()
            },
            steps,
            device,
            Progress::default(),
        )?;
        let (data, _) = self.data(batch)?;
        repeat(|| predict(data.inputs()).map(drop))
    }
}

/// The time of a 1024³ product by burn-flex's `gemm`, which stands for the processor's f32 peak.
fn time_gemm() -> Outcome<f64> {
    let matrix = burn::tensor::Tensor::<2>::ones([1024, 1024], &burn::tensor::Device::flex());
    repeat(|| {
        std::hint::black_box(matrix.clone().matmul(matrix.clone()));
        Ok(())
    })
}

fn time(case: &str, device: Device) -> Outcome<f64> {
    let (kind, name) = case.split_once('-').unwrap_or_default();
    match (kind, models().iter().find(|model| model.name == name)) {
        ("train", Some(model)) => model.time_training(device),
        ("infer1", Some(model)) => model.time_inference(1, device),
        (_, Some(model)) => model.time_inference(256, device),
        _ => time_gemm(),
    }
}

fn main() -> Outcome<()> {
    let of_kind = |kind| {
        models()
            .into_iter()
            .map(move |model| format!("{kind}-{}", model.name))
    };
    let names = ["train", "infer1", "infer256"]
        .into_iter()
        .flat_map(of_kind)
        .chain(["gemm".into()]);
    harness::main(names.collect(), |case, options| {
        Ok((time(case, options.device)?, None))
    })
}
