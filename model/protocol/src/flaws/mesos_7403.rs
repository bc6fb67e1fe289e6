//! MESOS-7403: a framework accepts two offers of a shared volume with one DESTROY. One copy becomes
//! plain disk, and the other lives on.

use super::layer::flaws;
use super::mesos_8850::convert_at_once;
use crate::master::Seam;

flaws! {
    /// DESTROY converts one copy of a shared volume although the accepted offers hold another
    "destroy-leaves-shared-copy": Ticket("MESOS-7403"), mirrors "Resources::apply"
        => Accept(destroy_one_copy);
}

fn destroy_one_copy(seam: &mut Seam) {
    match seam {
        Seam::OtherCopies { copies } => **copies = Default::default(),
        Seam::Conversion { remaining, shared, .. } if remaining.contains(shared) => {
            convert_at_once(seam)
        }
        Seam::Conversion { .. } => {}
    }
}
