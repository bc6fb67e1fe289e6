//! The report of `--junit`. An incomplete search is an error, never a pass or a skip.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::case::Case;
use crate::status::Status;
use crate::text::printable;

pub fn report(cases: &[Case]) -> io::Result<Vec<u8>> {
    let count = |status| cases.iter().filter(|case| case.status == status).count().to_string();
    let seconds = cases.iter().fold(0.0, |sum, case| sum + case.elapsed.as_secs_f64());
    let totals = [
        ("name", "check"),
        ("tests", &cases.len().to_string()),
        ("failures", &count(Status::Failed)),
        ("errors", &count(Status::Incomplete)),
        ("time", &format!("{seconds:.3}")),
    ];
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite.write_inner_content(|xml| cases.iter().try_for_each(|it| case(xml, it))).map(drop)
    })?;
    Ok([xml.get_ref(), &b"\n"[..]].concat())
}

fn case(xml: &mut Writer<Vec<u8>>, case: &Case) -> io::Result<()> {
    let [name, message, detail] = [&case.name, &case.message, &case.detail].map(|it| printable(it));
    let (tag, summary, text) = match case.status {
        Status::AsExpected => ("system-out", None, &message),
        Status::Failed => ("failure", Some(("message", &*message)), &detail),
        Status::Incomplete => ("error", Some(("message", &*message)), &detail),
    };
    let time = format!("{:.3}", case.elapsed.as_secs_f64());
    let attributes = [("classname", case.group), ("name", &name), ("time", &time)];
    xml.create_element("testcase").with_attributes(attributes).write_inner_content(|xml| {
        let result = xml.create_element(tag).with_attributes(summary);
        result.write_text_content(BytesText::new(text)).map(drop)
    })?;
    Ok(())
}
