//! How much a store may hold.

use crate::quantity::MIB;

/// The log in memory, buffers, and the program itself.
const MEMORY_RESERVE: u64 = 200 * MIB;
/// The log on disk grows to twice the size of the state, or twice this if that is more.
const LOG_FLOOR: u64 = 64 * MIB;

/// The largest state, in whole mebibytes, that fits a member's memory limit and its volume.
pub fn quota_bytes(memory_bytes: u64, volume_bytes: u64) -> u64 {
    // A member holds a second copy while it installs a snapshot.
    let in_memory = memory_bytes.saturating_sub(MEMORY_RESERVE) / 2;
    // The file system takes up to a tenth. The rest holds two snapshots and the log.
    let usable = volume_bytes - volume_bytes / 10;
    let on_disk = (usable / 4).min(usable.saturating_sub(2 * LOG_FLOOR) / 2);
    in_memory.min(on_disk) / MIB * MIB
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tighter_of_memory_and_volume_decides() {
        let quota = |memory, volume| quota_bytes(memory * MIB, volume * MIB) / MIB;
        assert_eq!(quota(2048, 8192), 924);
        assert_eq!(quota(256, 8192), 28);
        assert_eq!(quota(2048, 1024), 230);
        assert_eq!(quota(2048, 256), 51);
    }
}
