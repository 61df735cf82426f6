#!/bin/bash
# Runs a pipeline's driver as a job of its own, which then submits the workers.
#   ARCHIVE=/data/fundus RESULTS=/scratch/fundus \
#     sbatch pipelines/submit-driver.sbatch pipelines/slurm-archive.toml
# Submit it from a shell where `retina-dask` runs. If its time runs out, submit it again.
#SBATCH --job-name=retina-driver
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --output=retina-driver-%j.log

# The workers' jobs would otherwise inherit this job's sizes.
unset "${!SLURM_MEM_@}" "${!SLURM_CPUS_@}"
exec retina-dask run "$1"
