<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="check" tests="1" failures="1" errors="0" time="0">
  <testsuite name="check" tests="1" failures="1" errors="0" time="0">
    <testcase classname="run" name="mesos-8058 --flaw MESOS-8058" time="0">
      <failure message="violated in 6 steps: agree-in-flight">  …  steps 1 to 2 bring the cluster up (--verbose shows them)
  3  master   gets RESERVE(agent-1: cpus(dynamic a):1) from operator; sends setTarget to allocator, ApplyOperation to agent-1
                by Master::apply_for_operator in model/protocol/src/master/operator.rs
                view of agent-1: cpus:4 → cpus:3; cpus(dynamic a):1
                + operator/operation-1: RESERVE, OPERATION_PENDING
  4  agent-1  gets SlaveRegistered from master; sends UpdateSlave to master
                by Agent::on_registered in model/protocol/src/agent.rs
                version of its pool: v1 → v2
                - link: not registered
  5  agent-1  gets ApplyOperation(operator/operation-1: RESERVE cpus(dynamic a):1, against v1) from master; sends UpdateOperationStatus to master
                by Agent::apply in model/protocol/src/agent/own_pools.rs
                flaw: ignore-operation-version
                total: cpus:4 → cpus:3; cpus(dynamic a):1
                + operator/operation-1: OPERATION_FINISHED
  6  master   gets UpdateSlave(own total cpus:4, v2) from agent-1; sends setTarget to allocator, ReconcileOperations to agent-1
                by Master::on_snapshot in model/protocol/src/master/view.rs
                view of agent-1: cpus:3; cpus(dynamic a):1 → cpus:4
                version of the default pool of agent-1: v1 → v2

violated: agree-in-flight
  agent-1: at v2 of the default pool, with all that is on its way, its owner has cpus:3; cpus(dynamic a):1, but the master&apos;s view is cpus:4
    master   view of agent-1                         cpus:4
    master   version of the default pool of agent-1  v2
    agent-1  total                                   cpus:3; cpus(dynamic a):1
    agent-1  version of its pool                     v2
    in flight: SUBSCRIBE(role a) from framework-1 to master
    in flight: addSlave(agent-1: cpus:4, epoch 1) from master to allocator
    in flight: setTarget(agent-1: cpus:3; cpus(dynamic a):1, epoch 2) from master to allocator
    in flight: UpdateOperationStatus(operator/operation-1: OPERATION_FINISHED) from agent-1 to master
    in flight: setTarget(agent-1: cpus:4, epoch 3) from master to allocator
    in flight: ReconcileOperations(operator/operation-1) from master to agent-1
flaw: ignore-operation-version (MESOS-8058), in step 5
  The owner of a pool applies an operation whatever its resource version. It mirrors Mesos&apos;s
  Slave::applyOperation, but Mesos 1.11 does not have it. Not confirmed on Mesos.</failure>
    </testcase>
  </testsuite>
</testsuites>
