# `ivusflow deploy STUDY INPUT...` registers these, makes their work pools, and fills in the study.
# Each pool is of type `process`. Start a worker for it on a host that has ivusflow installed:
#     prefect worker start --pool ivusflow-cohort
name: ivusflow
pull: []

deployments:
  - name: nightly
    description: Takes in what is new among the inputs that STUDY-inputs.txt lists, one path a line.
    entrypoint: ivusflow.flows.deployed.nightly_cohort
    work_pool: { name: ivusflow-cohort }
    concurrency_limit: 1
    schedules:
      - { cron: "0 22 * * *", active: false } # UTC; `ivusflow deploy` turns it on once it has a study

  - name: weekly
    description: Fine-tunes the current model into a candidate. It is skipped if there are no new labels.
    entrypoint: ivusflow.flows.deployed.weekly_retraining
    work_pool: { name: ivusflow-gpu }
    concurrency_limit: 1
    schedules:
      - { cron: "0 6 * * 6", active: false }

  - name: post-ivus-gpu
    description: Trains POST-IVUS on every GPU of the worker's host. Give it `out`, the new model's folder.
    entrypoint: ivusflow.flows.deployed.training
    work_pool: { name: ivusflow-gpu }
    parameters: { recipe: post-ivus }

  - name: post-ivus-slurm
    description: Trains POST-IVUS as a SLURM job, from a worker on a host that can submit. Give it `out`.
    entrypoint: ivusflow.flows.deployed.training
    work_pool: { name: ivusflow-slurm }
    parameters: { recipe: post-ivus, slurm: true, sbatch: "--gres=gpu:1 --cpus-per-task=8 --mem=48G --time=12:00:00" }
