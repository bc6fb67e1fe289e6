//! MESOS-2842: the master takes it for granted that a framework keeps its principal. One that
//! subscribes again under another fails that assertion.

use super::layer::{MasterStep, flaws};
use crate::check;
use crate::master::Input;
use crate::messages::FrameworkCall;
use crate::outbox::Result;

flaws! {
    /// A framework that subscribes again under another principal aborts the master
    "new-principal-aborts": Ticket("MESOS-2842"), mirrors "Master::failoverFramework"
        => Master(assume_same_principal);
}

fn assume_same_principal(step: &mut MasterStep) -> Result {
    if let Input::FromFramework {
        framework, call: FrameworkCall::Subscribe { principal, .. }, ..
    } = &step.input
        && let Some(known) = step.before.frameworks.get(framework).filter(|it| it.profile.is_some())
    {
        check!(known.principal == *principal, "{framework} is known under another principal");
    }
    step.run()
}
