//! How long the kernel has kept a process off the CPU because of a limit.

use std::fs;
use std::path::Path;

/// `membership` is /proc/PID/cgroup, and `mount` is where the control groups are.
pub fn throttled_ms(membership: &str, mount: &Path) -> Option<u64> {
    let groups = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let of_cpu = groups.filter(|(controllers, _)| {
        controllers.is_empty() || controllers.split(',').any(|name| name == "cpu")
    });
    // The limit may be on any ancestor, and a container may see its own group as the root.
    let folders = of_cpu.flat_map(|(controllers, group)| {
        let ancestors = Path::new(group.trim_start_matches('/')).ancestors();
        ancestors.map(move |group| mount.join(controllers).join(group))
    });
    folders.filter_map(|folder| from_stat(&fs::read_to_string(folder.join("cpu.stat")).ok()?)).max()
}

fn from_stat(stat: &str) -> Option<u64> {
    stat.lines().find_map(|line| match line.split_once(' ')? {
        ("throttled_usec", time) => Some(time.parse::<u64>().ok()? / 1_000),
        ("throttled_time", time) => Some(time.parse::<u64>().ok()? / 1_000_000),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_are_read_and_the_limit_may_be_on_an_ancestor() {
        let mount = tempfile::tempdir().unwrap();
        for (group, stat) in [
            ("pod/app", "usage_usec 9\nthrottled_usec 0\n"),
            ("pod", "throttled_usec 7000\n"),
            ("cpu,cpuacct", "nr_throttled 2\nthrottled_time 3000000\n"),
        ] {
            fs::create_dir_all(mount.path().join(group)).unwrap();
            fs::write(mount.path().join(group).join("cpu.stat"), stat).unwrap();
        }
        assert_eq!(throttled_ms("0::/pod/app\n", mount.path()), Some(7));
        assert_eq!(
            throttled_ms("5:memory:/pod\n4:cpu,cpuacct:/docker/a1\n", mount.path()),
            Some(3)
        );
        assert_eq!(throttled_ms("0::/elsewhere\n", mount.path()), None);
    }
}
