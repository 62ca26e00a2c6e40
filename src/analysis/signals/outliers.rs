//! Which nodes differ from their peers.

use itertools::Itertools;

/// How many times its peers' figure a node's must be, or how small a part of it.
const FACTOR: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Ordinary,
    High,
    Low,
}

/// For each figure, how it stands among the others of its group. A difference under `least` is noise.
pub fn standings<Group: Copy + PartialEq>(figures: &[(Group, f64)], least: f64) -> Vec<Standing> {
    standings_by(FACTOR, figures, least)
}

/// The same, for a figure that should differ less, or more, between peers.
pub fn standings_by<Group: Copy + PartialEq>(
    factor: f64,
    figures: &[(Group, f64)],
    least: f64,
) -> Vec<Standing> {
    let mut groups: Vec<(Group, Vec<f64>)> = Vec::new();
    for &(group, figure) in figures {
        match groups.iter_mut().find(|(own, _)| *own == group) {
            Some((_, members)) => members.push(figure),
            None => groups.push((group, vec![figure])),
        }
    }
    for (_, members) in groups.iter_mut() {
        members.sort_by(f64::total_cmp);
    }
    let standing = |&(group, figure): &(Group, f64)| {
        let members =
            groups.iter().find(|(own, _)| *own == group).map_or(&[][..], |(_, members)| members);
        let median = members[(members.len() - 1) / 2];
        match figure {
            _ if figure > median * factor && figure - median >= least => Standing::High,
            _ if members.len() > 2 && figure * factor < median && median - figure >= least => {
                Standing::Low
            }
            _ => Standing::Ordinary,
        }
    };
    figures.iter().map(standing).collect_vec()
}

#[cfg(test)]
mod tests {
    use super::Standing::{High, Low, Ordinary};
    use super::*;

    #[test]
    fn a_node_is_compared_only_with_those_of_its_role() {
        let figures =
            [('p', 900.0), ('p', 1000.0), ('p', 20.0), ('r', 0.0), ('r', 400.0), ('r', 2.0)];
        assert_eq!(standings(&figures, 10.0), [Ordinary, Ordinary, Low, Ordinary, High, Ordinary]);
        assert_eq!(standings(&[('p', 900.0), ('r', 0.0)], 10.0), [Ordinary, Ordinary]);
    }
}
