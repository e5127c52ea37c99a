//! Meta Pseudo Labels (Pham et al., 2021).

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};

use super::net::{Net, cross_entropy, likeliest};
use crate::data::Augmentation;
use crate::error::{
    Result, ensure, ensure_not_negative, ensure_positive, ensure_share, ensure_some,
};
use crate::nn::{
    Batch, Layer, Model, Network, Pass, Schedule, Stage, Step, Task, Training, Unlabelled,
};

/// A teacher labels images for a student, and learns from how that helps the student on labelled
/// ones. The result is a running average of the student. The defaults are those for CIFAR-10.
///
/// ```
/// # use sublearn::*;
/// let Dataset { train, test, .. } = Dataset::sample()?;
/// let few = train.select(&train.labels.balanced(50, 0)?)?;
/// let training = Training { epochs: 3, ..Default::default() };
/// let semi = Semi::MetaPseudoLabels(MetaPseudoLabels { student_wait: 0, ..Default::default() });
/// let params = NeuralNet::params().training(training).semi(semi);
/// let network = params.fit_semi(&few.images, &few.labels, &test.images)?;
/// assert_eq!(network.history().stages[0].epochs.len(), 3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetaPseudoLabels {
    /// Unlabelled images for each labelled one in a batch. Default: 7.
    pub ratio: usize,
    /// Sharpens the teacher's targets. Default: 0.7.
    pub temperature: f32,
    /// The confidence from which a target counts for the teacher's consistency. Default: 0.6.
    pub threshold: f32,
    /// The weight of that consistency loss (UDA). Default: 8.
    pub consistency: f32,
    /// The steps over which that weight rises, and the student's rate once it has waited. Default: 5,000.
    pub warm_up: usize,
    /// The steps for which the student does not learn. The run must be longer. Default: 3,000.
    pub student_wait: usize,
    /// The share of the average that a step keeps. Default: 0.995.
    pub average: f32,
    /// The factor on the rise in the student's loss. 1, the default, is the PyTorch version's sign,
    /// and −1 the derivation's.
    pub feedback: f32,
    /// A last training of the average on the labelled images, with no dropout. Default: none.
    pub fine_tune: Option<Training>,
}

impl Default for MetaPseudoLabels {
    fn default() -> Self {
        Self {
            ratio: 7,
            temperature: 0.7,
            threshold: 0.6,
            consistency: 8.0,
            warm_up: 5000,
            student_wait: 3000,
            average: 0.995,
            feedback: 1.0,
            fine_tune: None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct School {
    pub teacher: Net,
    pub student: Net,
    pub average: Net,
}

impl Model for School {
    fn networks(&mut self) -> Vec<&mut Network> {
        [&mut self.teacher, &mut self.student, &mut self.average]
            .into_iter()
            .flat_map(Model::networks)
            .collect()
    }
}

impl MetaPseudoLabels {
    pub(crate) fn fit(
        &self,
        task: Task<Net>,
        student: Net,
        teacher: Net,
        pool: &Unlabelled,
    ) -> Result<(Net, Vec<Stage>)> {
        self.check()?;
        let Task {
            name,
            training,
            train,
            validation,
            seed,
            progress,
            ..
        } = task;
        let strong = Augmentation {
            strong: true,
            ..training.augment
        };
        train.check(&Training {
            augment: strong,
            ..training.clone()
        })?;
        self.fine_tune
            .iter()
            .try_for_each(|training| Task { training, ..task }.check())?;
        ensure(
            self.student_wait < task.steps(),
            "student_wait",
            format_args!(
                "under the run's {} steps, or the student never learns",
                task.steps()
            ),
            self.student_wait,
        )?;
        let step = |school: &mut School, step: &mut Step, batch: &Batch| {
            let rows = pool.draw(self.ratio * batch.rows.len(), &mut step.generator);
            let views = [training.augment, strong]
                .map(|augment| pool.view(&rows, augment, &mut step.generator));
            self.step(school, step, batch, views)
        };
        let objective =
            |school: &School, pass: &mut Pass, batch: &Batch| school.average.outcome(pass, batch);
        let meta = Task {
            name,
            training,
            train,
            validation,
            objective: &objective,
            step: Some(&step),
            seed,
            progress,
        };
        let (School { mut average, .. }, stage) = meta.fit(School {
            teacher,
            average: student.clone(),
            student,
        })?;
        let Some(training) = &self.fine_tune else {
            return Ok((average, vec![stage]));
        };
        if let Some(network) = &mut average.network {
            let layers = network
                .layers()
                .iter()
                .filter(|layer| !matches!(layer, Layer::Dropout(_)));
            *network = network.with_layers(layers.cloned().collect())?;
        }
        let (net, last) = Task {
            name: "fine-tune",
            training,
            ..task
        }
        .fit(average)?;
        Ok((net, vec![stage, last]))
    }

    /// One step of both networks, on a labelled batch and two views of unlabelled images. Gives the student's loss.
    pub(super) fn step(
        &self,
        school: &mut School,
        step: &mut Step,
        batch: &Batch,
        [weak, strong]: [Tensor<2>; 2],
    ) -> Tensor<1> {
        let School {
            teacher,
            student,
            average,
        } = school;
        let ([labelled, classes], unlabelled) = (batch.targets.dims(), weak.dims()[0]);
        let labels = likeliest(batch.targets.clone());
        let smoothing = step.training.label_smoothing;

        let mut teaching = step.pass();
        let all = teacher.logits(
            &mut teaching,
            Tensor::cat(vec![batch.inputs.clone(), weak, strong.clone()], 0),
            classes,
        );
        let [on_weak, on_strong] =
            [0, unlabelled].map(|at| all.clone().narrow(0, labelled + at, unlabelled));
        let targets = softmax(on_weak.detach() / self.temperature, 1);
        let is_sure = targets
            .clone()
            .max_dim(1)
            .greater_equal_elem(self.threshold)
            .float();
        let weight = self.consistency * ((step.number + 1) as f32 / self.warm_up as f32).min(1.0);
        let supervised = teacher
            .losses(&all.narrow(0, 0, labelled), &batch.targets)
            .mean();
        let uda = supervised + (cross_entropy(&on_strong, &targets) * is_sure).mean() * weight;

        let mut learning = step.pass();
        let all = student.logits(
            &mut learning,
            Tensor::cat(vec![batch.inputs.clone(), strong], 0),
            classes,
        );
        let old = cross_entropy(&all.clone().narrow(0, 0, labelled), &labels)
            .mean()
            .inner();
        let taught = likeliest(targets) * (1.0 - smoothing) + smoothing / classes as f32;
        let loss = student
            .losses(&all.narrow(0, labelled, unlabelled), &taught)
            .mean();
        let rate = if step.number < self.student_wait {
            0.0
        } else {
            step.rate(&Schedule::Cosine(self.student_wait + self.warm_up))
        };
        let loss = step.descend(
            student.networks(),
            teacher.networks().len(),
            learning,
            loss,
            rate,
        );
        average
            .networks()
            .into_iter()
            .zip(student.networks())
            .for_each(|(average, student)| average.follow(student, self.average));

        let new = cross_entropy(
            &student.logits(&mut step.pass(), batch.inputs.clone(), classes),
            &labels,
        )
        .mean()
        .inner();
        let own = cross_entropy(&on_strong, &likeliest(on_strong.clone())).mean();
        step.descend(
            teacher.networks(),
            0,
            teaching,
            uda + own * ((new - old) * self.feedback),
            step.rate(&step.training.schedule),
        );
        loss
    }

    fn check(&self) -> Result<()> {
        ensure_some("ratio", self.ratio)?;
        ensure_some("warm_up", self.warm_up)?;
        ensure_positive("temperature", self.temperature)?;
        ensure_share("threshold", self.threshold)?;
        ensure_not_negative("consistency", self.consistency)?;
        ensure_share("average", self.average)
    }
}
