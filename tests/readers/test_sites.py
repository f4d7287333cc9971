"""Which study or site of the file a row belongs to. All the data are simulated."""

import pytest


@pytest.mark.parametrize("name", ["STDY", "STUDYID", "Site ID", "CENTER", "Hospital", "trial_no"])
def test_a_column_that_names_a_site(read_samples, name):
    sheet = read_samples(f"{name},ID,DV,PRED,IPRED\n7,1,2,3,4\n8,2,3,4,5\n", where=(f"{name}=8",))
    assert sheet.sites.tolist() == ["8", "8"]
    assert sheet.sites.index.equals(sheet.frame.index)
    assert sheet.sites.dtype == "category"


def test_several_columns_are_joined(read_samples):
    text = "study,SITE,ID,DV,PRED\na,1,1,2,3\nb,1,1,3,4\na,2.0,2,4,5\na,1,3,4,5\n"
    assert read_samples(text, study=None).sites.tolist() == ["a / 1", "b / 1", "a / 2", "a / 1"]


@pytest.mark.parametrize("name", ["CYP3A5", "Study day", "Injection site"])
def test_a_covariate_is_no_site_even_as_the_study(read_samples, name):
    text = f"{name},ID,DV,PRED\n1,1,2,3\n2,1,3,4\n"
    assert read_samples(text, study=None, column=(f"study={name}",)).sites.tolist() == ["", ""]


def test_each_of_several_blocks_is_a_site(read_samples):
    block = "TABLE NO.  1\n ID DV PRED\n 1 2 3\n"
    assert read_samples(block + block, block=2).sites.tolist() == ["block 2"]
    assert read_samples(block, block=1).sites.tolist() == [""]
