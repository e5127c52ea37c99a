//! A hard tree in the model file: two arrays, since a file's header cannot hold a large forest.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::search::Plane;
use super::tree::Node;

/// The nodes, each before its children.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    #[serde(with = "crate::store::integers")]
    integers: Vec<u32>,
    #[serde(with = "crate::store::floats")]
    floats: Vec<f32>,
}

impl Stored {
    fn write(&mut self, node: &Node) {
        let counts = [
            node.samples,
            node.value.len(),
            node.planes.len(),
            node.children.len(),
        ];
        self.integers.extend(counts.map(|count| count as u32));
        self.floats.extend(&node.value);
        for Plane { terms, threshold } in &node.planes {
            self.integers.push(terms.len() as u32);
            self.integers.extend(terms.iter().map(|term| term.0 as u32));
            self.floats
                .extend(terms.iter().map(|term| term.1).chain([*threshold]));
        }
        for (cell, child) in &node.children {
            self.integers.push(*cell as u32);
            self.write(child);
        }
    }
}

struct Reading {
    integers: std::vec::IntoIter<u32>,
    floats: std::vec::IntoIter<f32>,
}

impl Reading {
    fn integer(&mut self) -> Option<usize> {
        self.integers.next().map(|value| value as usize)
    }

    fn list<T>(&mut self, len: usize, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..len).map(|_| item(self)).collect()
    }

    fn plane(&mut self) -> Option<Plane> {
        let terms = self.integer()?;
        Some(Plane {
            terms: self.list(terms, |from| from.integer().zip(from.floats.next()))?,
            threshold: self.floats.next()?,
        })
    }

    fn node(&mut self) -> Option<Node> {
        let [samples, values, planes, children] = [(); 4].map(|()| self.integer());
        Some(Node {
            samples: samples?,
            value: self.list(values?, |from| from.floats.next())?,
            planes: self.list(planes?, Self::plane)?,
            children: self.list(children?, |from| Some((from.integer()?, from.node()?)))?,
        })
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut stored = Stored::default();
        stored.write(self);
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { integers, floats } = Stored::deserialize(deserializer)?;
        let mut reading = Reading {
            integers: integers.into_iter(),
            floats: floats.into_iter(),
        };
        reading
            .node()
            .ok_or_else(|| de::Error::custom("a tree is cut short"))
    }
}
