#!/bin/sh
#SBATCH --time=4:00:00 --requeue --open-mode=append
# Runs a job through as many allocations as it takes: sbatch requeue.sbatch big.json --set n=8192
# For several ranks, give sbatch --ntasks.

# A preemption signals this script too, which has to outlive the checkpoint.
trap : TERM USR1

srun --kill-on-bad-exit clferry run "$@" --name "job-$SLURM_JOB_ID" --resume \
    --every 10m --for "${CLFERRY_FOR:-3h55m}" --store "${SCRATCH:-$PWD}/checkpoints"
status=$?

# 75: it has stopped, and its checkpoint is durable.
[ $status = 75 ] && exec scontrol requeue "$SLURM_JOB_ID"
exit $status
