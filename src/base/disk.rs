//! An incident must not be made worse by a full disk.

use rustix::fs::StatVfs;

/// Whether 1 GB, or a tenth of a smaller disk, would still be free afterwards.
pub fn has_room_for(disk: &StatVfs, size: u64) -> bool {
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    bytes(disk.f_bavail) > size.saturating_add((bytes(disk.f_blocks) / 10).min(1 << 30))
}
