-- Nobody gets a whole node unasked, and each job says that it has passed here.

function slurm_job_submit(job, partitions, uid)
    if job.shared == 0 then
        slurm.log_user("Campus rule: ask the operators before you use --exclusive.")
        return slurm.ERROR
    end
    job.admin_comment = "campus filter"
    return slurm.SUCCESS
end

function slurm_job_modify(request, job, partitions, uid)
    return slurm.SUCCESS
end
