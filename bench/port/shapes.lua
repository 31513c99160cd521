-- Reads of sysbench's table as applications write them. --shape chooses one.
sysbench.cmdline.options = { shape = { "The name of a shape", "" }, auto_inc = { "Unused", false }, table_size = { "Rows", 0 } }

local function id()
  return sysbench.rand.uniform(1, sysbench.opt.table_size)
end

local aliased = {}
for n = 1, 24 do
  aliased[n] = "`sbtest1`.`k` AS `sbtest1_column_" .. n .. "`"
end
local wide = "SELECT " .. table.concat(aliased, ", ") .. " FROM `sbtest1` WHERE `sbtest1`.`id` = %d LIMIT 1"

local shapes = {
  wide = function()
    return wide:format(id())
  end,
  traced = function()
    return ("SELECT c FROM sbtest1 WHERE id = %d /*traceparent='%d-%d'*/"):format(id(), id(), id())
  end,
  list = function()
    local ids = {}
    for n = 1, sysbench.rand.uniform(2, 20) do
      ids[n] = id()
    end
    return "SELECT c FROM sbtest1 WHERE id IN (" .. table.concat(ids, ", ") .. ")"
  end,
  scattered = function()
    return "SELECT id FROM sbtest1 WHERE k = " .. id()
  end,
}

local connection

function thread_init()
  connection = sysbench.sql.driver():connect()
end

function event()
  connection:query(shapes[sysbench.opt.shape]())
end
