//! Numbers as people read them.

/// The unit in which a count is printed, and its suffix.
pub fn unit_of(count: f64) -> (f64, &'static str) {
    let units = [(1e9, " G"), (1e6, " M"), (1e3, " K")];
    units
        .into_iter()
        .find(|&(size, _)| count >= size)
        .unwrap_or((1.0, ""))
}

/// A count as the papers print it: `61.71 K`.
pub fn short(count: f64) -> String {
    match unit_of(count) {
        (_, "") => format!("{count:.0}"),
        (size, suffix) => format!("{:.2}{suffix}", count / size),
    }
}

/// A count in full: `61,706`.
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// A difference in points: `+0.31`, `−1.20`.
pub fn signed(points: f64) -> String {
    format!("{points:+.2}").replace('-', "−")
}

/// A length of time: `4.2 s`, `3.5 min`, `2.1 h`.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..100.0 => format!("{seconds:.1} s"),
        ..6000.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// A count with its noun: `1 seed`, `3 seeds`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!(
        "{} {}",
        grouped(count as u64),
        if count == 1 { one } else { many }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_times_are_readable() {
        assert_eq!(
            [short(999.0), short(61_706.0), short(2.56e9)],
            ["999", "61.71 K", "2.56 G"]
        );
        assert_eq!([grouped(7), grouped(1_004_050)], ["7", "1,004,050"]);
        assert_eq!(
            [duration(4.21), duration(210.0), duration(7560.0)],
            ["4.2 s", "3.5 min", "2.1 h"]
        );
    }
}
