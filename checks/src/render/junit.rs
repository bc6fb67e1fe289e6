//! The report of `--junit`. An incomplete search is an error, never a pass or a skip.

use crate::case::Case;
use crate::status::Status;
use crate::text::{escaped, joined};

pub fn report(cases: &[Case]) -> String {
    let count = |status| cases.iter().filter(|case| case.status == status).count();
    let totals = format!(
        "name=\"check\" tests=\"{}\" failures=\"{}\" errors=\"{}\" time=\"{:.3}\"",
        cases.len(),
        count(Status::Failed),
        count(Status::Incomplete),
        cases.iter().fold(0.0, |sum, case| sum + case.elapsed.as_secs_f64())
    );
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  \
         <testsuite {totals}>\n{}  </testsuite>\n</testsuites>\n",
        joined(cases.iter().map(test_case), "")
    )
}

fn test_case(case: &Case) -> String {
    let (message, detail) = (escaped(&case.message), escaped(&case.detail));
    let result = match case.status {
        Status::AsExpected => format!("<system-out>{message}</system-out>"),
        Status::Failed => format!("<failure message=\"{message}\">{detail}</failure>"),
        Status::Incomplete => format!("<error message=\"{message}\">{detail}</error>"),
    };
    format!(
        "    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3}\">\n      {result}\n    </testcase>\n",
        case.group,
        escaped(&case.name),
        case.elapsed.as_secs_f64()
    )
}
