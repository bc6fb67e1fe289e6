//! The operations of an ACCEPT, as the protocol's requests.

use reckon_protocol::ids::Name;
use reckon_protocol::messages::{self, Request};
use reckon_protocol::resources::json::{Allocated, read_operation, read_resources};
use reckon_protocol::role::Role;
use serde_json::Value as Json;

use super::framework::FrameworkInfo;
use super::ids::{Id, check_id};
use super::strictness::Strictness;
use super::task::{ExecutorInfo, TaskInfo};
use crate::{Error, Result, decode, invalid};

/// The master takes an ACCEPT in one step, and all else waits meanwhile.
const MAX_REQUESTS: usize = 4096;

/// What cannot be put as a request. The rest of the ACCEPT goes on without it.
pub enum Malformed {
    Task { task: Id, agent: Id, why: String },
    Operation { feedback: Option<Name>, why: String },
}

/// A launch comes with the agent's id as it was spelled.
pub type Read = Result<(Request, Option<Id>), Malformed>;

pub struct Reader<'a> {
    pub framework: &'a FrameworkInfo,
    /// The role of the offers, if they are outstanding.
    pub role: Option<Role>,
    pub strictness: Strictness,
    pub fresh_number: &'a mut dyn FnMut() -> u64,
}

impl Reader<'_> {
    pub fn read(&mut self, operations: &[Json]) -> Result<Vec<Read>> {
        let mut all = Vec::new();
        for (index, json) in operations.iter().enumerate() {
            let place = format!("accept.operations[{index}]");
            let feedback = json.get("id").map(|id| decode::<Id>(&format!("{place}.id"), id));
            let feedback = feedback.transpose()?.map(|id| Name::from(&*id.value));
            match json["type"].as_str() {
                Some("LAUNCH") => {
                    #[derive(serde::Deserialize)]
                    struct Launch {
                        #[serde(default)]
                        task_infos: Vec<TaskInfo>,
                    }
                    let launch: Launch = decode(&format!("{place}.launch"), &json["launch"])?;
                    for (at, task) in launch.task_infos.into_iter().enumerate() {
                        let request = self.launch(
                            &task,
                            &json["launch"]["task_infos"][at],
                            feedback.is_some(),
                        );
                        let TaskInfo { task_id: task, agent_id: agent, .. } = task;
                        let request = request.map(|request| (request, Some(agent.clone())));
                        all.push(request.map_err(|why| Malformed::Task { task, agent, why }));
                    }
                }
                Some("LAUNCH_GROUP") => return Err(Error::NotSupported("LAUNCH_GROUP".into())),
                _ => {
                    let request = self.apply(json, feedback.clone()).map(|request| (request, None));
                    all.push(request.map_err(|why| Malformed::Operation { feedback, why }));
                }
            }
            if all.len() > MAX_REQUESTS {
                let cause = format!("an ACCEPT may have {MAX_REQUESTS} tasks and operations");
                return Err(invalid(cause));
            }
        }
        Ok(all)
    }

    fn launch(
        &mut self,
        task: &TaskInfo,
        json: &Json,
        has_feedback: bool,
    ) -> Result<Request, String> {
        if has_feedback {
            return Err("a LAUNCH cannot have an operation `id`".into());
        }
        let payload = task.payload(json, self.framework, self.strictness)?.into();
        let resources = self.allocated(read_resources(&task.resources))?;
        if task.executor.is_some() && !resources.volumes().is_empty() {
            return Err(
                "a volume of an executor's task is not supported; give it to the executor".into()
            );
        }
        Ok(Request::Launch {
            executor: task
                .executor
                .as_ref()
                .map(|it| self.executor(it, &json["executor"]))
                .transpose()?,
            payload,
            resources,
            task: Name::from(&*task.task_id.value),
            launch: (self.fresh_number)(),
            agent: task.agent_id.agent(),
        })
    }

    fn executor(
        &mut self,
        info: &ExecutorInfo,
        json: &Json,
    ) -> Result<messages::ExecutorInfo, String> {
        let (payload, digest) = info.payload(json, self.framework, self.strictness)?;
        Ok(messages::ExecutorInfo {
            name: Name::from(&*info.executor_id.value),
            launch: (self.fresh_number)(),
            resources: self.allocated(read_resources(&info.resources))?,
            payload: payload.into(),
            digest,
        })
    }

    fn apply(&mut self, json: &Json, feedback: Option<Name>) -> Result<Request, String> {
        feedback.iter().try_for_each(|name| check_id("operation", name.as_str()))?;
        let operation = self.allocated(read_operation(json))?;
        self.strictness.check_volumes(json)?;
        Ok(Request::Apply { serial: (self.fresh_number)(), feedback, operation })
    }

    /// The protocol's resources carry no role: a request is always under that of its offers.
    fn allocated<T>(&self, read: Result<Allocated<T>, impl ToString>) -> Result<T, String> {
        let Allocated { value, role } = read.map_err(|error| error.to_string())?;
        match (role, &self.role) {
            (Some(named), Some(offered)) if named != *offered => {
                Err(format!("`allocation_info` names `{named}`, but the offer is for `{offered}`"))
            }
            _ => Ok(value),
        }
    }
}
