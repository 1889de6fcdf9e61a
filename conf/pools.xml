<?xml version="1.0"?>
<!-- A pool below its minShare is served first, so the pool `background` gets only what ticks leave. -->
<allocations>
  <pool name="default"><minShare>100000</minShare></pool>
  <pool name="background"><schedulingMode>FIFO</schedulingMode></pool>
</allocations>
