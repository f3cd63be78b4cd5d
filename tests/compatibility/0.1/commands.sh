# The command line of release 0.1. It is run in a copy of this folder that has X.npy, W.npy and bias.npy.
set -e
has() { for field; do grep -q "\"$field\":" result.json || { echo "no $field" >&2 && exit 1; }; done; }
arrays="--in X=X.npy --in W=W.npy --in bias=bias.npy"
common="--device cpu --threads 2 --cache new.db --json"

kiln tune layer.kiln --size M=24 --budget 300ms --retune --memory-limit 8G $common >result.json
has file sizes trials default_s best_s from_cache resumed_trials faults schedule_text
kiln run layer.kiln $arrays --out Y=Y.npy --cache-mode strict $common >result.json
has schedule compiled
kiln bench layer.kiln --schedule fused.schedule --strided X --target host $common >result.json
has schedule compiled median_s least_s calls
kiln explain layer.kiln --no-measure $common >result.json
has schedule schedule_text groups
kiln export layer.kiln --output . --name layer --dynamic M $common >result.json
has name target header library
kiln devices --json >result.json
has device name threads

kiln cache list $common >result.json
has label saved_at fingerprint size_values layouts partial device chip threads search_s cold_caches
kiln cache show layer.kiln $common >result.json
has fingerprint has_code why_no_code why_untuned
kiln cache import tunings.json --replace $common >result.json
has file imported skipped
kiln cache export all.json $common >result.json
has file exported
kiln cache prune --limit 100M $common >result.json
has cache removed_kernels removed_damaged bytes
kiln cache verify $common >result.json
has cache records
