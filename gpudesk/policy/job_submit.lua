-- Checks what Slurm's own limits cannot express, and words the commonest refusals.
-- A job under an account or a QOS that gpudesk did not make is left alone, but kept out of the cloud.

local GPU_FIELDS = {"tres_per_node", "tres_per_job", "tres_per_task", "tres_per_socket"}
local FIXED_FIELDS = {
  "partition", "qos", "account", "tres_per_node", "tres_per_job", "tres_per_task", "tres_per_socket",
  "cpus_per_tres", "mem_per_tres", "min_mem_per_node", "min_mem_per_cpu",
}
local FIXED_NUMBERS = {
  "min_cpus", "pn_min_cpus", "cpus_per_task", "num_tasks", "ntasks_per_node", "min_nodes", "max_nodes", "shared",
}

-- The site's own filter sees each job first, since it may choose the partition that the rules go by.
local site_submit, site_modify
local sites_filter = debug.getinfo(1, "S").source:match("^@(.*)%.lua$") .. ".site.lua"
local file, why, code = io.open(sites_filter)
if file then
  file:close()
  dofile(sites_filter)
  site_submit, site_modify = slurm_job_submit, slurm_job_modify
elseif code ~= 2 then  -- Only a missing file means that there is none.
  error(why)
end

local function refused_by(filter, ...)
  local answer = filter and filter(...)
  return answer ~= slurm.SUCCESS and answer or nil
end

local function refuse(cause, next_step, is_too_large)
  local elsewhere = is_too_large and SITE.larger_centre and " " .. SITE.larger_centre or ""
  slurm.log_user("%s", "gpudesk: " .. cause .. " " .. next_step .. elsewhere)
  return slurm.ESLURM_ACCOUNTING_POLICY
end

local function given(number)
  return number ~= slurm.NO_VAL and number ~= slurm.NO_VAL16 and number or nil
end

local function split(text, separators)
  local parts = {}
  for part in (text or ""):gmatch("[^" .. separators .. "]+") do parts[#parts + 1] = part end
  return parts
end

local function contains(list, wanted)
  for _, item in ipairs(list) do
    if item == wanted then return true end
  end
  return false
end

-- From "gres/gpu:a100:2" and its shorter forms: "gpu", "a100" and 2. Nothing for other resources.
local function read_item(item)
  local parts = split(item:gsub("^%s*gres[:/]", ""), ":=")
  if parts[1] ~= "gpu" and parts[1] ~= "shard" then return end
  local count = #parts > 1 and parts[#parts]:match("^%s*%+?%d+$") and tonumber(table.remove(parts))
  return parts[1], parts[2], count or 1
end

-- Any form of --exclusive. 1 is --oversubscribe.
local function is_exclusive(job) return (given(job.shared) or 1) ~= 1 end

local function nodes_of(job) return math.max(given(job.min_nodes) or 1, 1) end

local function tasks_of(job)
  return given(job.num_tasks) or math.max(given(job.ntasks_per_node) or 1, 1) * nodes_of(job)
end

-- How many GPUs the job takes. A share counts as its part of one.
local function count_gpus(job, partition)
  local times = {nodes_of(job), 1, tasks_of(job), nodes_of(job) * (given(job.sockets_per_node) or 1)}
  local most = 0
  for index, field in ipairs(GPU_FIELDS) do
    local sum = 0
    for _, item in ipairs(split(job[field], ",")) do
      local kind, _, count = read_item(item)
      if kind then sum = sum + count * times[index] / (kind == "shard" and partition.shares or 1) end
    end
    most = math.max(most, sum)
  end
  return most
end

-- The first that is on the node which the job asks for, and of which it may have enough.
local function pick_model(job, partition, models, gpus)
  local on_node = SITE.nodes[split(job.req_nodes, ",")[1] or ""] or models
  local best
  for _, model in ipairs(models) do
    if contains(on_node, model) then
      if not partition.per_job or gpus <= partition.per_job[model] then return model end
      best = best or model
    end
  end
  return best or models[1]
end

-- Slurm checks a limit on a model only for jobs that name it, so a job that names none is given one.
local function check_models(job, name, allowed, gpus, must_name)
  local partition = SITE.partitions[name]
  for _, field in ipairs(GPU_FIELDS) do
    local items, changed = split(job[field], ","), false
    for index, item in ipairs(items) do
      local kind, model, count = read_item(item)
      if kind and count > 0 then
        local models = allowed[kind] or {}
        if #models == 0 or (model and not contains(models, model)) then
          local what = kind == "shard" and "shares of a GPU" or (model or "whole") .. " GPUs"
          return refuse("You may not use " .. what .. " in the partition " .. name .. ".",
            #models > 0 and "Choose from: " .. table.concat(models, ", ") .. "." or "The hub's Rules page lists yours.")
        end
        if not model and (must_name or partition.per_job or #models < #partition.models) then
          model, changed = pick_model(job, partition, models, gpus), true
          -- Slurm writes "gres:" up to 23.02 and "gres/" after it, and reads only its own.
          items[index] = string.format("%s%s:%s:%d", item:match("gres[:/]") or "", kind, model, count)
          if #models > 1 then slurm.log_user("%s", "gpudesk: No GPU model was named, so this job gets " .. model .. ".") end
        end
        if partition.per_job and gpus > partition.per_job[model] then
          return refuse("Nobody may hold all GPUs of a node.", "Ask for " .. partition.per_job[model] .. " at most.", true)
        end
      end
    end
    if changed then job[field] = table.concat(items, ",") end
  end
end

local function check_cpus_and_memory(job, group, partition, gpus)
  local units, nodes = gpus > 0 and gpus or 1, nodes_of(job)
  local function per_gpu(text) return tonumber((text or ""):match("(%d+)$")) or 0 end
  local tasks = math.max(tasks_of(job), (given(job.ntasks_per_tres) or 0) * gpus)
  local cpus = math.max(given(job.min_cpus) or 1, (given(job.pn_min_cpus) or 1) * nodes,
    tasks * (given(job.cpus_per_task) or 1), per_gpu(job.cpus_per_tres) * gpus)
  if group.cpus_per_gpu and cpus > math.max(1, group.cpus_per_gpu * units) then
    return refuse("You may have " .. group.cpus_per_gpu .. " CPUs for each GPU.", "Ask for fewer.")
  end
  if not group.memory_gb_per_gpu then return end
  local most = math.max(1024, group.memory_gb_per_gpu * 1024 * units)
  local asked = job.min_mem_per_node and job.min_mem_per_node * nodes or job.min_mem_per_cpu and job.min_mem_per_cpu * cpus
    or job.mem_per_tres and per_gpu(job.mem_per_tres) * gpus
  if asked and (asked == 0 or asked > most) then  -- 0 means all of the node's.
    return refuse("You may have " .. group.memory_gb_per_gpu .. " GB of memory for each GPU.", "Ask for less.")
  elseif not asked and partition.default_memory_mb * cpus > most then
    job.min_mem_per_node = math.floor(most / nodes)
  end
end

local function check_size(job, name, qos, gpus)
  local partition = SITE.partitions[name]
  local most = math.min(qos.max_gpus or math.huge, not qos.granted_in and partition.max_gpus or math.huge)
  if gpus > most then
    local more = partition.takes_approvals and not qos.granted_in and ', or for more on the hub\'s page "More GPUs".' or "."
    return refuse("You may hold " .. most .. " GPU" .. (most > 1 and "s" or "") .. " at a time in the partition " .. name .. ".",
      "Ask for fewer" .. more, true)
  end
  local hours = partition.best_effort_hours or qos.max_hours
  if job.time_limit ~= slurm.NO_VAL and job.time_limit > hours * 60 then
    local cause = "A job may run for " .. hours .. " hours at most"
    if partition.best_effort_hours then return refuse(cause .. ".", "Ask for less time.", true) end
    -- Only the person's association knows of an exception, and it refuses the others' jobs.
    refuse(cause .. ", unless you have an exception.", "Without one, ask for less time.", true)
  end
  if partition.per_job then
    if nodes_of(job) > 1 then return refuse("A job in the partition " .. name .. " takes one node.", "Ask for one.", true) end
    job.min_nodes, job.max_nodes = 1, 1
  end
end

-- The QOS follows from the partition and from any grant, which is then the user's default.
local function qos_for(job, name, asked, gpus)
  local group, default = SITE.groups[SITE.qos[asked].group], (job.default_qos or ""):lower()
  if SITE.partitions[name].best_effort_hours then return group.best_effort_qos end
  if SITE.qos[default] and SITE.qos[default].granted_in == name then return default end
  if SITE.qos[asked].granted_in == name then return asked end
  local is_own = (job.account or job.default_account or ""):lower() == group.qos
  return gpus == 0 and is_own and not job.qos and group.cpu_qos[name] or group.qos
end

-- `of_account` has the GPUs of a course or an exception, which take the place of the group's.
local function check(job, name, asked, of_account)
  local partition = SITE.partitions[name]
  local gpus, group = count_gpus(job, partition), SITE.groups[SITE.qos[asked].group]
  local allowed = (of_account or group.gpus)[name]
  if not allowed then
    return refuse("The partition " .. name .. " is not open to you.", "The hub's Rules page lists those that are.")
  end
  if SITE.qos[asked].best_effort and not partition.best_effort_hours then
    return refuse("Best effort has a partition of its own.", "Name that, and leave the QOS out.")
  end
  local chosen = qos_for(job, name, asked, gpus)
  local qos = SITE.qos[chosen] or SITE.qos[asked]
  if is_exclusive(job) and (qos.max_gpus or partition.max_gpus or partition.per_job or group.cpus_per_gpu
      or group.memory_gb_per_gpu or of_account or #(allowed.gpu or {}) < #partition.models) then
    return refuse("You may not have a whole node.", "Leave --exclusive out.", true)
  end
  return check_models(job, name, allowed, gpus, of_account) or check_size(job, name, qos, gpus)
    or SITE.qos[chosen] and check_cpus_and_memory(job, group, partition, gpus), chosen
end

local function check_cloud(job)
  for _, name in ipairs(split(job.partition, ", ")) do
    if contains(SITE.cloud or {}, name) then
      return refuse("Only gpudesk sends jobs to the partition " .. name .. ".",
        "Submit to another, with --comment=gpudesk-cloud to allow the cloud.")
    end
  end
end

local function is_own(name) return (name or ""):lower():find("^" .. SITE.prefix .. "[.-]") ~= nil end

-- Whoever gpudesk has given their default account is one of those that its rules are for.
local function check_account(job, account, partitions)
  if not (account and is_own(job.default_account)) or is_own(account) then return end
  for _, name in ipairs(split(partitions, ", ")) do
    if SITE.partitions[name] then
      return refuse("In the partition " .. name .. ", your jobs run under the account " .. job.default_account .. ".",
        "Leave --account out.")
    end
  end
end

function slurm_job_submit(job, partitions, uid)
  local refused = refused_by(site_submit, job, partitions, uid)
    or check_cloud(job) or check_account(job, job.account, job.partition or SITE.default_partition)
  if refused then return refused end
  local asked, chosen = (job.qos or job.default_qos or ""):lower(), nil
  local account = (job.account or job.default_account or ""):lower()
  local of_account = account:sub(1, #SITE.course_prefix) == SITE.course_prefix and SITE.course_gpus or SITE.exception_gpus[account]
  if asked:find(",") and asked:find("gpudesk") then return refuse("A job has one QOS.", "Leave it out.") end
  for _, name in ipairs(split(job.partition or SITE.default_partition, ",")) do
    if SITE.cpu_qos[asked] and (SITE.cpu_qos[asked] ~= name or is_exclusive(job)) then
      return refuse("This QOS is for small jobs in the partition " .. SITE.cpu_qos[asked] .. ".", "Leave it out.")
    elseif SITE.qos[asked] and SITE.partitions[name] then
      local refusal, qos = check(job, name, asked, of_account)
      if refusal then return refusal end
      if chosen and chosen ~= qos then return refuse("These partitions have different rules.", "Name one of them.") end
      chosen = qos
    end
  end
  if chosen then job.qos = chosen end
  return slurm.SUCCESS
end

local function check_change(change, job)
  if not (SITE.qos[job.qos or ""] or SITE.cpu_qos[job.qos or ""] or is_own(change.account) or is_own(change.qos)) then
    return check_cloud(change) or check_account(change, job.account, change.partition)
  end
  local is_changed = false
  for _, field in ipairs(FIXED_FIELDS) do is_changed = is_changed or change[field] ~= nil end
  for _, field in ipairs(FIXED_NUMBERS) do is_changed = is_changed or given(change[field]) ~= nil end
  if is_changed then return refuse("A job keeps the resources that it was submitted with.", "Cancel it, and submit another.") end
end

function slurm_job_modify(change, job, partitions, uid)
  -- Slurm lets only its operators change somebody else's job.
  local refused = uid == job.user_id and check_change(change, job)
  return refused or refused_by(site_modify, change, job, partitions, uid) or slurm.SUCCESS
end
