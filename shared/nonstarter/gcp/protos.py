"""Converts the Batch API's protobuf messages to the types in `api_types`.

These functions take bare protobuf messages, because the client's wrappers and `MessageToDict` are
too slow for a listing of ten thousand jobs.
"""

from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet
from msgspec.structs import replace

from nonstarter.gcp import api_types
from nonstarter.util.parsing import Timestamp

Proto = Any


def job(message: Proto, name: str) -> api_types.Job:
    status = message.status
    return api_types.Job(
        name=name,
        uid=message.uid,
        create_time=_time(message.create_time),
        update_time=_time(message.update_time),
        labels=dict(message.labels),
        allocation_policy=_allocation_policy(message.allocation_policy),
        task_groups=tuple(map(_task_group, message.task_groups)),
        status=api_types.Status(
            state=status.state,
            status_events=tuple(map(_event, status.status_events)),
            task_groups={
                name: api_types.TaskGroupStatus(counts=dict(group.counts))
                for name, group in status.task_groups.items()
            },
            run_duration=_time(status.run_duration),
        ),
    )


def task(message: Proto, name: str) -> api_types.Task:
    events = tuple(map(_event, message.status.status_events))
    status = api_types.Status(state=message.status.state, status_events=events)
    return api_types.Task(name=name, status=status)


def last_second(message: Proto) -> int:
    """Return the latest time in a job's record, in whole seconds since the epoch."""
    times = (event.event_time for event in message.status.status_events)
    return int(max(each.seconds for each in (message.create_time, message.update_time, *times)))


def _time(message: Proto) -> Timestamp:
    return Timestamp(seconds=message.seconds, nanos=message.nanos)


def _event(message: Proto) -> api_types.StatusEvent:
    exit_code = message.task_execution.exit_code
    return api_types.StatusEvent(
        description=message.description,
        event_time=_time(message.event_time),
        task_state=message.task_state,
        task_execution=api_types.TaskExecution(exit_code=exit_code) if exit_code else None,
    )


def _allocation_policy(message: Proto) -> api_types.AllocationPolicy:
    policy = api_types.AllocationPolicy(instances=tuple(map(_instance, message.instances)))
    if policy.machine.machine_type:  # a job with instance flexibility may not name one
        return policy
    # The v1 API has the field, and the client may be too old to know it.
    is_named = any(field.name == "instance_flexibility_policy" for field, _ in message.ListFields())
    may_be_flexible = is_named or len(UnknownFieldSet(message)) > 0
    return replace(
        policy, instance_flexibility_policy={"unread": True} if may_be_flexible else None
    )


def _instance(message: Proto) -> api_types.Instance:
    policy = message.policy
    gpus = tuple(api_types.Accelerator(type=a.type_, count=a.count) for a in policy.accelerators)
    return api_types.Instance(
        policy=api_types.InstancePolicy(
            machine_type=policy.machine_type, accelerators=gpus, reservation=policy.reservation
        )
    )


def _task_group(message: Proto) -> api_types.TaskGroup:
    spec = message.task_spec
    wanted = spec.compute_resource
    return api_types.TaskGroup(
        task_count=message.task_count,
        task_environments=tuple(map(_variables, message.task_environments)),
        task_spec=api_types.TaskSpec(
            compute_resource=api_types.ComputeResource(
                cpu_milli=wanted.cpu_milli, memory_mib=wanted.memory_mib
            ),
            runnables=tuple(map(_runnable, spec.runnables)),
            environment=_variables(spec.environment),
            environments=dict(spec.environments),
        ),
    )


def _runnable(message: Proto) -> api_types.Runnable:
    container, script = message.container, message.script
    return api_types.Runnable(
        container=api_types.Container(
            image_uri=container.image_uri,
            password=container.password,
            entrypoint=container.entrypoint,
            commands=tuple(container.commands),
            options=container.options,
        ),
        script=api_types.Script(path=script.path, text=script.text),
        environment=_variables(message.environment),
        background=message.background,
        labels=dict(message.labels),
    )


def _variables(message: Proto) -> api_types.Variables:
    return api_types.Variables(variables=dict(message.variables))
